package verdict

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kbench/kbench/sim/internal/check"
)

const testRuns = 12

func searchFor(t *testing.T, set, faults, rules string) *Search {
	t.Helper()
	in := Input{Set: map[string]string{}}
	for pair := range strings.FieldsSeq(set) {
		key, value, _ := strings.Cut(pair, "=")
		in.Set[key] = value
	}
	settings, _, err := Read(in)
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(settings, Options{Faults: strings.Fields(faults), Rules: rules, Runs: testRuns})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAnswers(t *testing.T) {
	const powerOne, powerAll, disk = "power, one broker", "power, all brokers", "disk, one broker"
	const all = "kill partition slow power disk"
	everyDefault := []string{"kill", "partition", "slow"}
	for _, row := range []struct {
		set, faults, rules string
		loses              []string
		remedy, says       string
	}{
		{set: "acks=0", loses: everyDefault, remedy: "acks=all", says: "loses sent records when"},
		{set: "acks=1", loses: everyDefault, remedy: "acks=all", says: "loses acknowledged records when"},
		{set: "unclean.leader.election.enable=true", loses: everyDefault, remedy: "unclean.leader.election.enable=false"},
		{set: "unclean.leader.election.enable=true min.insync.replicas=2", faults: "kill", loses: []string{"kill"}, remedy: "unclean.leader.election.enable=false"},
		{set: "unclean.leader.election.enable=true min.insync.replicas=2", faults: "disk", loses: []string{disk}, remedy: "unclean.leader.election.enable=false"},
		{set: "min.insync.replicas=1", says: "none found in 12 runs"},
		{set: "min.insync.replicas=1", faults: "disk", loses: []string{disk}, remedy: "min.insync.replicas=2"},
		{set: "min.insync.replicas=1", faults: "power", loses: []string{powerOne, powerAll}, remedy: "flush.messages=1"},
		{set: "min.insync.replicas=2", faults: all, loses: []string{powerAll}, remedy: "flush.messages=1"},
		{set: "min.insync.replicas=2 flush.messages=1", faults: "power"},
		{set: "acks=1 replication.factor=1", faults: "disk", loses: []string{disk}, remedy: "acks=all min.insync.replicas=2 replication.factor=3"},
		{set: "min.insync.replicas=2", faults: "power", rules: "kafka-3.7", loses: []string{powerOne, powerAll}, remedy: "flush.messages=1", says: "not Kafka's"},
		{set: "min.insync.replicas=2", faults: "disk", rules: "kafka-before-3.7", loses: []string{disk}, says: "No change of settings"},
		{set: "min.insync.replicas=2", faults: "disk", rules: "kafka-elr", loses: []string{disk}, says: "and returns first"},
	} {
		t.Run(strings.Join([]string{row.set, row.faults, row.rules}, " "), func(t *testing.T) {
			t.Parallel()
			search := searchFor(t, row.set, row.faults, row.rules)
			if row.faults == "power" { // what a power loss spares is a matter of luck
				search.runs = DefaultRuns
			}
			v := search.Run(t.Context())
			var text strings.Builder
			if err := v.WriteText(&text); err != nil {
				t.Fatal(err)
			}
			var loses, remedy []string
			for _, f := range v.Findings {
				if f.LossyRuns > 0 {
					loses = append(loses, f.Fault)
				}
				if f.Counts[check.Acknowledged] == 0 || f.SecondsWithoutWrites == 0 {
					t.Errorf("%s: nothing was written", f.Fault)
				}
			}
			if v.Remedy != nil {
				remedy = v.Remedy.Changes
			}
			if v.Broken() || !slices.Equal(loses, row.loses) || strings.Join(remedy, " ") != row.remedy ||
				!strings.Contains(text.String(), row.says) || v.Loses() != strings.Contains(text.String(), "LOST") {
				t.Errorf("want %+v, got:\n%s", row, &text)
			}
		})
	}
}

func TestRetriesWithoutIdempotenceDuplicateAndReorder(t *testing.T) {
	for set, want := range map[string][2]bool{
		"enable.idempotence=false": {true, true},
		"enable.idempotence=false max.in.flight.requests.per.connection=1": {true, false},
		"enable.idempotence=true": {false, false},
	} {
		v := searchFor(t, set, "slow", "").Run(t.Context())
		counts := v.Findings[0].Counts
		if got := [2]bool{counts[check.Duplicated] > 0, counts[check.Reordered] > 0}; got != want || v.Loses() || v.Broken() {
			t.Errorf("%s: want duplicates and reordering %v and no loss, got %+v", set, want, v.Findings)
		}
	}
}

func TestBrokenInvariantIsNoPermittedLoss(t *testing.T) {
	s := searchFor(t, "min.insync.replicas=2", "disk", "kafka-3.7")
	s.protocol.lacks = ""
	if v := s.Run(t.Context()); !v.Broken() || v.Remedy != nil {
		t.Errorf("got %+v", v)
	}
}

func TestVerdictRepeats(t *testing.T) {
	s := searchFor(t, "acks=1 group.id=g", "kill", "")
	a, b := s.Run(t.Context()), s.Run(t.Context())
	if a.Broken() || !reflect.DeepEqual(a.Findings, b.Findings) || !slices.Equal(a.Story, b.Story) {
		t.Errorf("first %+v, then %+v", a, b)
	}
}

func TestInterruptedSearchClaimsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var text strings.Builder
	err := searchFor(t, "acks=1", "", "").Run(ctx).WriteText(&text)
	if err != nil || strings.Contains(text.String(), "none found") || !strings.Contains(text.String(), "Interrupted") {
		t.Errorf("got %v and:\n%s", err, &text)
	}
}
