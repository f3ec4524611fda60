package story

import (
	"context"
	"slices"

	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/run"
	"github.com/kbench/kbench/sim/internal/scenario"
)

// Limits bound the shrinking.
type Limits struct {
	// Runs is how many runs it may try.
	Runs int
	// KeepSettings leaves the properties, the replication factors and the place
	// of the controllers as they are.
	KeepSettings bool
	// Keep says whether a smaller run is still of interest. With none it must
	// break the same invariant in the same words, lose records for the same
	// reason, or else still duplicate or reorder some.
	Keep func(run.Result) bool
}

type shrinker struct {
	ctx  context.Context
	best Case
	Limits
	// needsRulesOff means that the original is clean with all the rules on. What
	// is left of it must be too, or it would show something else.
	needsRulesOff bool
	aboutLoss     bool
	// seeds is how many each candidate gets. Any edit shifts the timing, so a
	// candidate that is as good may miss under the seed that the original had.
	seeds    uint64
	accepted int
}

// Shrink returns the smallest case that it finds with the same outcome, or c
// itself if the outcome is unremarkable. If ctx ends, it returns the best so far.
func Shrink(ctx context.Context, c Case, limits Limits) Case {
	s := &shrinker{ctx: ctx, best: c, Limits: limits, seeds: 1}
	original := c.play(nil)
	if s.Keep == nil {
		s.Keep = sameOutcome(original)
	}
	if s.Keep == nil || !s.Keep(original) {
		return c
	}
	s.needsRulesOff = original.Violation != nil && c.Rules != rules.Rules{} && cleanWithAllRules(c)
	s.aboutLoss = original.Counts[check.Lost]+original.Counts[check.CommittedCut] > 0
	s.try(func(t *scenario.Scenario) { t.Expect = nil })
	s.pinSteps()
	for _, s.seeds = range []uint64{1, 3} {
		for before := -1; s.accepted > before; {
			before = s.accepted
			s.dropSteps()
			s.pinTimes()
			s.dropWorkload()
			s.dropNodes()
			s.dropSettings()
			s.dropRecords()
			s.simplifySteps()
		}
	}
	return s.best
}

func cleanWithAllRules(c Case) bool {
	c.Rules, c.Only = rules.Rules{}, nil
	v := c.play(nil).Violation
	return v == nil || v.Invariant == run.Unexpected
}

// try keeps an edit of the best scenario if the outcome survives it. The edit
// gets its own lists, but shares the maps and the lists within them.
func (s *shrinker) try(edit func(*scenario.Scenario)) bool {
	if s.Runs <= 0 {
		return false
	}
	t := *s.best.Scenario
	t.Topics, t.Producers = slices.Clone(t.Topics), slices.Clone(t.Producers)
	t.Consumers, t.Steps = slices.Clone(t.Consumers), slices.Clone(t.Steps)
	t.Processors = slices.Clone(t.Processors)
	if edit(&t); t.Validate() != nil {
		return false
	}
	for i := uint64(0); i < s.seeds && s.Runs > 0 && s.ctx.Err() == nil; i++ {
		c := Case{&t, s.best.Seed + i, s.best.Rules, s.best.Only}
		if s.Runs--; s.Keep(c.play(nil)) && (!s.needsRulesOff || cleanWithAllRules(c)) {
			s.best = c
			s.accepted++
			return true
		}
	}
	return false
}

func (s *shrinker) now() *scenario.Scenario { return s.best.Scenario }
