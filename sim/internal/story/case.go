// Package story makes a run understandable: it cuts the run down to what its
// outcome needs, and tells what is left as text or as a page.
//
// Everything here is a pure function of a Case.
package story

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/run"
	"github.com/kbench/kbench/sim/internal/scenario"
)

// A Case determines a run. Its scenario is valid, and is never changed.
type Case struct {
	Scenario *scenario.Scenario
	Seed     uint64
	Rules    rules.Rules
	// Only, if set, names the invariants to judge by.
	Only []string
}

func (c Case) play(w run.Watcher) run.Result {
	return run.Play(c.Scenario, run.Options{Seed: c.Seed, Rules: c.Rules, Only: c.Only, Watcher: w})
}

// particulars are what may differ between two runs that go wrong in one way.
var particulars = regexp.MustCompile(`^\S+-\d+:? |\[[\d ]*\]|[\d.]+(m?s\b)?`)

func gist(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return particulars.ReplaceAllString(line, "")
}

// sameOutcome returns a test for going wrong as the given run did, or nil if
// there is nothing to keep. A scenario's own expectation is nothing to keep:
// with its steps gone, any scenario would miss it.
func sameOutcome(original run.Result) func(run.Result) bool {
	if want := original.Violation; want != nil {
		if want.Invariant == run.Unexpected {
			return nil
		}
		return func(r run.Result) bool {
			return r.Violation != nil && r.Violation.Invariant == want.Invariant && gist(r.Violation.Detail) == gist(want.Detail)
		}
	}
	if len(original.Losses) > 0 {
		want := gist(mainLoss(original.Losses).Reason)
		return func(r run.Result) bool {
			return r.Violation == nil && slices.ContainsFunc(r.Losses, func(l check.Loss) bool { return gist(l.Reason) == want })
		}
	}
	for _, kind := range []check.Kind{check.PermittedAnomalies, check.Duplicated, check.Reordered} {
		if original.Counts[kind] > 0 {
			return func(r run.Result) bool { return r.Violation == nil && r.Counts[kind] > 0 }
		}
	}
	return nil
}

func mainLoss(losses []check.Loss) check.Loss {
	return slices.MaxFunc(losses, func(a, b check.Loss) int { return int(a.Records - b.Records) })
}
