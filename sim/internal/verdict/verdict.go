package verdict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/story"
)

// A Verdict is what a search found. Its JSON form is that of --json.
type Verdict struct {
	Format   int               `json:"format"`
	Rules    string            `json:"rules"`
	Remark   string            `json:"remark"`
	Settings map[string]string `json:"settings"`
	Findings []Finding         `json:"findings"`
	// Story is empty if no run went wrong in any way.
	Story []string `json:"story"`
	// Remedy is nil if nothing was lost, or if no change helped.
	Remedy      *Remedy `json:"remedy"`
	Interrupted bool    `json:"interrupted"`

	told *story.Story
}

// A Finding adds up the runs under one kind of fault.
type Finding struct {
	Fault     string `json:"fault"`
	Runs      int    `json:"runs"`
	LossyRuns int    `json:"lossy_runs"`
	// When is the simplest course of faults that lost records.
	When string `json:"when,omitempty"`
	// Broken describes the first invariant that broke.
	Broken               string       `json:"broken,omitempty"`
	Counts               check.Counts `json:"counts"`
	SecondsWithoutWrites float64      `json:"seconds_without_writes"`
}

var counted = []check.Kind{
	check.Acknowledged, check.Lost, check.ReadThenLost, check.Duplicated, check.Reordered, check.Unknown,
	check.Skipped, check.Reprocessed,
}

// Loses reports whether any run lost records.
func (v *Verdict) Loses() bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.LossyRuns > 0 })
}

// Broken reports whether any run broke an invariant.
func (v *Verdict) Broken() bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Broken != "" })
}

// Run searches, tells the gravest run and looks for a remedy. If ctx ends, the
// verdict covers what was done by then.
func (s *Search) Run(ctx context.Context) *Verdict {
	v := &Verdict{Format: 1, Rules: s.protocol.name, Remark: s.protocol.remark(), Settings: s.settings.effective(), Story: []string{}}
	var gravest *attempt
	for _, h := range s.hazards {
		played := s.attempts(ctx, h, 0, s.runs)
		v.Findings = append(v.Findings, summarize(h, played))
		for _, a := range played {
			if gravest == nil || slices.Compare(a.gravity(), gravest.gravity()) > 0 {
				gravest = &a
			}
		}
	}
	if gravest != nil {
		v.told = story.Tell(story.Shrink(ctx, gravest.Case, story.Limits{Runs: 2 * min(s.runs, DefaultRuns), KeepSettings: true}))
		v.told.Notes = append(v.told.Notes, v.Remark, "Settings: "+v.settingsLine())
		if gravest.gravity()[0] > 0 {
			v.Story = v.told.Lines()
		}
	}
	if v.Loses() && !v.Broken() {
		v.Remedy = s.remedy(ctx)
	}
	v.Interrupted = ctx.Err() != nil
	return v
}

// gravity orders runs by their outcome, and then by how short their story is.
func (a attempt) gravity() []int {
	outcome := 0
	switch counts := a.result.Counts; {
	case a.broken():
		outcome = 3
	case a.loses():
		outcome = 2
	case counts[check.Duplicated]+counts[check.Reordered] > 0:
		outcome = 1
	}
	return []int{outcome, -len(a.Scenario.Steps)}
}

func summarize(h hazard, played []attempt) Finding {
	f := Finding{Fault: h.name, Runs: len(played), Counts: check.Counts{}}
	simplest := len(h.trials)
	for _, a := range played {
		for _, kind := range counted {
			f.Counts[kind] += a.result.Counts[kind]
		}
		f.SecondsWithoutWrites = max(f.SecondsWithoutWrites, a.silence.Seconds())
		if a.broken() && f.Broken == "" {
			line, _, _ := strings.Cut(a.result.Violation.Error(), "\n")
			f.Broken = fmt.Sprintf("when %s: %s", h.trials[a.trial].when, line)
		}
		if a.loses() {
			f.LossyRuns++
			simplest = min(simplest, a.trial)
			f.When = h.trials[simplest].when
		}
	}
	return f
}
