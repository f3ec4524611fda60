package story

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/plan"
	"github.com/kbench/kbench/sim/internal/run"
	"github.com/kbench/kbench/sim/internal/scenario"
)

func parse(t *testing.T, file string) Case {
	t.Helper()
	s, err := scenario.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return Case{Scenario: s, Seed: 1}
}

func fileOf(t *testing.T, c Case) string {
	t.Helper()
	file, err := c.Scenario.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

func textOf(t *testing.T, s *Story) string {
	t.Helper()
	var text strings.Builder
	if err := s.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func inOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("no %q at its place in:\n%s", phrase, text)
		}
	}
}

// Two of these faults lose records. The rest are noise.
const noisy = `
profile: outside
cluster: {brokers: 5, set: {log.flush.interval.ms: 5000}}
topics:
  - {name: stock, partitions: 2}
  - {name: orders, replicas: [1, 2, 3]}
producers:
  - {name: depot, every: 50ms}
  - {name: shop, topic: orders, every: 10ms, set: {acks: 1}}
consumers:
  - {name: warehouse}
steps:
  - {jump-clock: 4, by: 1s, after: 100ms}
  - {reset: 5, after: 100ms}
  - {slow-follower: followers, of: orders, after: 100ms, for: 250ms}
  - {kill: leader, of: orders, after: 200ms, for: 2s}
  - {pause: warehouse, after: 1s, for: 100ms}
  - wait: 300ms
expect: {lost: at least 1}
`

func TestALossShrinksToItsCause(t *testing.T) {
	c := parse(t, noisy)
	before := fileOf(t, c)
	small := Shrink(t.Context(), c, Limits{Runs: 400})
	s, file := Tell(small), fileOf(t, small)
	var faults int64
	for _, n := range s.Result.Faults {
		faults += n
	}
	if got := small.Scenario; faults > 2 || got.Cluster.Brokers != 2 || len(got.Topics) != 1 || len(got.Consumers) > 0 || s.Result.Counts[check.Sent] > 3 {
		t.Errorf("%d faults and %d records are left in:\n%s", faults, s.Result.Counts[check.Sent], file)
	}
	inOrder(t, textOf(t, s), "orders-0", "writes offset", "acknowledged", "down", "kill -9", "is elected", "LOST", "acks=1")
	if fileOf(t, c) != before {
		t.Error("shrinking changed the original")
	}
	saved := parse(t, file)
	if saved.Seed = small.Seed; saved.play(nil).Hash != s.Result.Hash {
		t.Errorf("the saved file gives another run:\n%s", file)
	}
}

func TestShrinkingKeepsToItsLimits(t *testing.T) {
	c, runs := parse(t, noisy), 0
	limits := Limits{Runs: 40, KeepSettings: true, Keep: func(r run.Result) bool {
		runs++
		return r.Violation == nil && r.Counts[check.Lost] > 0
	}}
	small := Shrink(t.Context(), c, limits)
	if runs > limits.Runs+1 || len(small.Scenario.Steps) >= len(c.Scenario.Steps) && len(small.Scenario.Topics) > 1 {
		t.Errorf("after %d runs:\n%s", runs, fileOf(t, small))
	}
	if got := small.Scenario; got.Topic("orders").ReplicationFactor != 3 || got.Cluster.Dedicated || !reflect.DeepEqual(got.Cluster.Set, c.Scenario.Cluster.Set) {
		t.Errorf("settings changed:\n%s", fileOf(t, small))
	}
	if again := Shrink(t.Context(), c, limits); again.Seed != small.Seed || fileOf(t, again) != fileOf(t, small) {
		t.Error("shrinking is not deterministic")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if Shrink(ended, c, limits).Scenario != c.Scenario {
		t.Error("shrinking went on after its context had ended")
	}
}

func TestConditionsHoldNoRecordsInPlaceAndALossKeepsTwoReplicas(t *testing.T) {
	small := Shrink(t.Context(), parse(t, `
profile: outside
topics: [{name: orders, set: {min.insync.replicas: 1}}]
producers: [{name: shop}]
steps:
  - produce: 8
  - until: {acknowledged: 8}
  - {power-loss: all, for: 100ms}
  - until: {committed-cut: 8}
`), Limits{Runs: 200})
	if got := small.play(nil).Counts; got[check.Sent] != 1 || got[check.Lost] != 1 || small.Scenario.Topics[0].ReplicationFactor != 2 {
		t.Errorf("%d sent and %d lost in:\n%s", got[check.Sent], got[check.Lost], fileOf(t, small))
	}
}

func TestWhatIsUnremarkableIsNotShrunk(t *testing.T) {
	for want, file := range map[string]string{
		"loses nothing":           "steps: [{kill: 1, for: 1s}, wait: 2s]",
		"as its scenario expects": "steps: [wait: 1s]\nexpect: {isr-elections: 1}",
	} {
		c := parse(t, file)
		if Shrink(t.Context(), c, Limits{Runs: 50}).Scenario != c.Scenario {
			t.Errorf("%q was shrunk", file)
		}
		inOrder(t, Tell(c).Title, want)
	}
}

func TestKIP101FitsFifteenLines(t *testing.T) {
	const notes = 2 // that the command adds
	found := 0
	for seed := uint64(1); found < 3; seed++ {
		c := Case{plan.Draw(seed, plan.Options{}), seed, rules.Rules{}.Without(rules.TruncateByEpoch), []string{"E1"}}
		if v := c.play(nil).Violation; v == nil || v.Invariant != "E1" {
			if seed > 50 {
				t.Fatal("the search no longer finds the bug")
			}
			continue
		}
		found++
		small := Shrink(t.Context(), c, Limits{Runs: 600})
		text := textOf(t, Tell(small))
		inOrder(t, text, "committed up to", "truncates from", "breaks E1")
		if strings.Count(text, "\n")+notes > 15 || !cleanWithAllRules(small) {
			t.Errorf("seed %d is too long, or fails with the rule on too:\n%s", seed, text)
		}
	}
}

func TestAnyRunCanBeToldAndIsUnchangedByIt(t *testing.T) {
	for seed := range uint64(6) {
		c := Case{Scenario: plan.Draw(seed, plan.Options{Profile: check.Outside}), Seed: seed}
		s := Tell(c)
		if want := c.play(nil).Hash; s.Result.Hash != want {
			t.Errorf("seed %d: trace %x when watched, and %x when not", seed, s.Result.Hash, want)
		}
		if text := textOf(t, s); strings.Contains(text, "%!") || !slices.IsSortedFunc(s.beats, func(a, b beat) int { return int(a.at - b.at) }) {
			t.Errorf("seed %d:\n%s", seed, text)
		}
	}
}

func TestTheStoryShowsWritesThatCameTwiceAndCopiesThatWent(t *testing.T) {
	text := textOf(t, Tell(parse(t, `
topics: [{name: orders, replicas: [1, 2]}]
producers: [{name: shop, set: {enable.idempotence: false}}]
steps:
  - produce: 1
  - until: {acknowledged: 1}
  - {reassign: [3, 1]}
  - {isolate: 1, from: shop, one-way: true, after: 500ms}
  - produce: 1
  - wait: 1s
`)))
	inOrder(t, text, "the replicas are now 3,1", "broker 2 deletes its copy", "from shop (outbound only)", "writes offset", "1 duplicated")
}

func TestEveryStepThatIsDrawnHasWords(t *testing.T) {
	for _, family := range plan.Families {
		for _, verb := range family.Verbs() {
			if wordings[verb].begins == "" && describeRequest(scenario.Step{Verb: verb}) == "" {
				t.Errorf("a story would not tell of %s", verb)
			}
		}
	}
}

// The leader writes offsets 2 to 4 alone. The client's name is markup.
const scripted = `
about: </pre></script><img src=x onerror=alert(1)>
profile: outside
cluster: {controllers: 1, dedicated: true}
topics: [{name: orders, replicas: [1, 2, 3]}]
producers: [{name: shop, set: {acks: 1}}]
consumers: [{name: "a</script><img/src=x>%s"}]
steps:
  - produce: 2
  - until: {high-watermark: 2}
  - {isolate: 1, from: [2, 3, "a</script><img/src=x>%s"], after: 100ms}
  - {produce: 3, after: 50ms}
  - {kill: 1, after: 50ms}
  - until: {leader: 2}
  - wait: 100ms
`

func pageOf(t *testing.T, s *Story) string {
	t.Helper()
	var page strings.Builder
	if err := s.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTheStoryMarksWhatIsLostAndKeepsTextAsText(t *testing.T) {
	s := Tell(parse(t, scripted))
	if want := []check.Stretch{{Epoch: 0, Start: 2, End: 5}}; !slices.Equal(s.lost, want) {
		t.Errorf("lost %v, want %v", s.lost, want)
	}
	inOrder(t, textOf(t, s), "cuts off broker 1 from brokers 2,3 and a</script><img/src=x>%s", "5/2*", "broker 1 writes offsets 2 to 4",
		"broker 2 is elected for epoch 1", "broker 1 truncates from 5 to 2", "LOST: 3 records (offsets 2 to 4 of epoch 0)")
	s.Title, s.Notes = "<img>", []string{"<img>"}
	if page := pageOf(t, s); strings.Contains(page, "<img") || strings.Count(page, "</script>") != 1 {
		t.Errorf("markup from the scenario:\n%s", page)
	}
}
