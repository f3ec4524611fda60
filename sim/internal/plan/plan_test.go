package plan

import (
	"slices"
	"testing"

	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
)

func TestEveryDrawnScenarioIsAValidFile(t *testing.T) {
	for seed := range uint64(300) {
		opts := Options{Brokers: int(seed % 4), Profile: []check.Profile{"", "", check.Witness}[seed%3]}
		text, err := Draw(seed, opts).YAML()
		if err == nil {
			_, err = scenario.Parse(text)
		}
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
	}
}

func TestOnlyTheChosenFaultsAreDrawn(t *testing.T) {
	allowed := append([]scenario.Verb{scenario.Wait, scenario.Stall}, Slow.Verbs()...)
	for seed := range uint64(100) {
		for _, step := range Draw(seed, Options{Faults: []Family{Slow}}).Steps {
			if !slices.Contains(allowed, step.Verb) {
				t.Fatalf("seed %d has the step %v", seed, step)
			}
		}
	}
}
