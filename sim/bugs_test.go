package sim

import (
	"slices"
	"testing"

	"github.com/kbench/kbench/internal/rules"
)

// These take some hundred seeds each, and are left to 'kbench sim bugs'.
var deepBugs = []string{
	rules.EpochEndRounds.String(), rules.FenceFetchEpoch.String(), rules.FenceBrokerEpoch.String(),
	rules.VerifyTxnProduce.String(), rules.BumpEpochPerTxn.String(),
}

func TestTheSearchFindsHistoricalBugs(t *testing.T) {
	for _, bug := range Bugs() {
		if slices.Contains(deepBugs, bug.Rule) {
			continue
		}
		t.Run(bug.Rule, func(t *testing.T) {
			found, err := bug.Hunt(t.Context(), 500)
			if err != nil {
				t.Fatal(err)
			}
			mustPass(t, Options{FirstSeed: found.Seed, Seeds: 1})
		})
	}
}

func TestAHuntCountsOnlyTheExpectedInvariants(t *testing.T) {
	// The rule is off, but no invariant of consumer groups depends on it.
	bug := Bug{Rule: rules.HoldLatestOffset.String(), Breaks: []string{"G1"}}
	if found, err := bug.Hunt(t.Context(), 5); err == nil {
		t.Errorf("found %v", found)
	}
}
