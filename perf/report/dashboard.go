package report

import (
	"io"
	"slices"

	"github.com/kbench/kbench/perf/internal/dashboard"
	"github.com/kbench/kbench/perf/result"
)

// A Campaign is what a page shows of one run of the simulator.
type Campaign struct {
	Name             string
	Seeds            int
	SimulatedSeconds float64
	// Coverage counts how often each kind of event and fault occurred.
	Coverage map[string]int64
	// Unreached names what the campaign should have covered and did not.
	Unreached   []string
	Violations  []Violation
	Discoveries []Discovery
}

// A Discovery says what it took to find a historical bug that was brought back:
// its Rule, the Invariant that broke, and the Seeds and real Seconds.
type Discovery = dashboard.Discovery

// A Violation is a seed that broke an invariant.
type Violation struct {
	Invariant string
	Seed      uint64
	// SeedsToFind counts the campaign's seeds up to and including this one.
	SeedsToFind int
	AtSeconds   float64 // of simulated time
	Detail      string
}

// A Dashboard is the content of a page.
type Dashboard struct {
	Results   []*result.Result // in any order
	Campaigns []Campaign       // oldest first
	// Skipped says which files could not be used, and why.
	Skipped []string
}

// WriteHTML writes one page that needs no other file and no network.
func (d Dashboard) WriteHTML(w io.Writer) error {
	results := slices.SortedStableFunc(slices.Values(d.Results), func(a, b *result.Result) int { return a.Time.Compare(b.Time) })
	page := dashboard.New(results, DefaultThreshold)
	page.Skipped = append(page.Skipped, d.Skipped...)
	for i, r := range slices.Backward(results) {
		if c, ok := Judge(r); ok {
			page.Gate = &dashboard.Gate{Run: i, Verdict: string(c.Verdict()), Columns: columns, Warnings: c.Warnings}
			for _, row := range c.shown(false) {
				page.Gate.Rows = append(page.Gate.Rows, row.cells())
			}
			break
		}
	}
	for _, c := range d.Campaigns {
		shown := dashboard.Campaign{Name: c.Name, Seeds: c.Seeds, SimulatedSeconds: c.SimulatedSeconds, Coverage: c.Coverage, Unreached: c.Unreached, Discoveries: c.Discoveries}
		for _, v := range c.Violations {
			shown.Violations = append(shown.Violations, dashboard.Violation(v))
		}
		page.Campaigns = append(page.Campaigns, shown)
	}
	return page.Write(w)
}
