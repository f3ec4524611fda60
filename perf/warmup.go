package perf

import (
	"context"
	"fmt"
	"time"

	"github.com/kbench/kbench/perf/result"
)

// A JVM gets faster for a long while as it compiles, and its rate can look flat
// with half of its CPU time still in the compiler. So a run is steady only if it
// has not beaten the best by more than steadyGain and the compiler was quiet.
const (
	steadyRuns = 2
	steadyGain = 1.05

	maxWarmUpRuns = 20
	maxWarmUpTime = 45 * time.Second // for one case
)

// A warming follows the unmeasured runs of one case on a JVM.
type warming struct {
	best   float64
	steady int // runs in a row
}

// warm takes the next run, and reports whether that was enough.
func (w *warming) warm(sample result.Sample) bool {
	main := sample.Metrics[0]
	score := sample.Round.Values[main.Name]
	if main.Better == result.Lower {
		score = 1 / score
	}
	if w.steady++; score > w.best*steadyGain || sample.Round.Values[compilerShare.Name] > quietCompilerPercent {
		w.steady = 0
	}
	w.best = max(w.best, score)
	return w.steady >= steadyRuns
}

// warmUp runs each case unmeasured: once, or on a JVM until it is steady.
func (s *Session) warmUp(ctx context.Context, sys *system) error {
	for _, w := range s.workloads {
		if w.disruptive() || !sys.runs(w) {
			continue
		}
		var progress warming
		for run, began := 1, time.Now(); ; run++ {
			sample, err := s.measure(ctx, sys, w, false)
			if err != nil {
				return fmt.Errorf("warming up %s on %s: %w", w.Name, sys.name, err)
			}
			s.logSample("warm-up", sys, w, sample)
			if !sys.jvm || progress.warm(sample) {
				break
			}
			if run == maxWarmUpRuns || run > steadyRuns && time.Since(began) > maxWarmUpTime {
				s.warn("%s was not yet steady at %s after %d warm-up runs", sys.name, w.Name, run)
				break
			}
		}
	}
	return nil
}
