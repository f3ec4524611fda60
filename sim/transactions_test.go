package sim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kbench/kbench/internal/rules"
)

func TestTheScenariosOfLateRequestsNeedTheirRules(t *testing.T) {
	for name, want := range map[string]struct {
		rule      rules.Rule
		invariant string
	}{
		"late-write":  {rules.VerifyTxnProduce, "T3"},
		"late-commit": {rules.BumpEpochPerTxn, "T1"},
	} {
		report := campaign(t, Options{Scenario: name, FirstSeed: 1, Seeds: 20, DisabledRules: []string{want.rule.String()}})
		if f := report.Failures; len(f) != 1 || f[0].Invariant != want.invariant || report.Counts["late-requests"] == 0 {
			t.Errorf("%s without %v: failures %v, after %d late requests", name, want.rule, f, report.Counts["late-requests"])
		}
	}
}

func TestTheFirstProtocolsAnomalyIsCountedAndTold(t *testing.T) {
	text, err := os.ReadFile("scenarios/late-commit.yaml")
	if err != nil {
		t.Fatal(err)
	}
	edited := strings.NewReplacer("protocol: 2", "protocol: 1", ", permitted-anomalies: 0", "").Replace(string(text))
	opts := Options{Scenario: filepath.Join(t.TempDir(), "first.yaml"), FirstSeed: 1, Seeds: 8}
	if err := os.WriteFile(opts.Scenario, []byte(edited), 0o666); err != nil {
		t.Fatal(err)
	}
	report := mustPass(t, opts)
	c, _ := New(opts)
	story, err := c.Tell(t.Context(), StoryOptions{Seed: report.NotableSeed(), ShrinkRuns: 10})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	_ = report.WriteText(&out, func(uint64) string { return "the replay" })
	_ = story.WriteText(&out)
	for _, want := range []string{"the first: the replay", "a late request", "permitted on the first protocol"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from\n%s", want, out.String())
		}
	}
}
