package assign

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kbench/kbench/net/client/internal/link"
)

func TestStaticMembersComeFirstByInstance(t *testing.T) {
	for assignor, want := range map[Assignor]string{
		Range{}:      "map[m1:[a-3] m2:[a-2 b-1] m3:[a-0 a-1 b-0]]",
		RoundRobin{}: "map[m1:[a-2] m2:[a-1 b-0] m3:[a-0 a-3 b-1]]",
	} {
		plan, err := Run(assignor, Group{
			Members: []Member{
				{ID: "m1", Topics: []string{"a"}},
				{ID: "m2", InstanceID: "y", Topics: []string{"b", "a"}},
				{ID: "m3", InstanceID: "x", Topics: []string{"a", "b", "missing"}},
			},
			Partitions: map[string]int32{"a": 4, "b": 2},
		})
		if got := fmt.Sprint(plan); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", assignor.Name(), got, err, want)
		}
	}
}

func TestEveryWantedPartitionHasOneOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := rapid.SampledFrom([]string{"a", "b", "c"})
		g := Group{Partitions: rapid.MapOf(topic, rapid.Int32Range(1, 20)).Draw(t, "partitions")}
		wanted, want := map[string]bool{}, 0
		for i, topics := range rapid.SliceOfN(rapid.SliceOfN(topic, 0, 3), 1, 8).Draw(t, "subscriptions") {
			g.Members = append(g.Members, Member{ID: fmt.Sprint(i), Topics: topics})
			for _, name := range topics {
				if !wanted[name] {
					wanted[name], want = true, want+int(g.Partitions[name])
				}
			}
		}
		for _, assignor := range []Assignor{Range{}, RoundRobin{}} {
			plan, err := Run(assignor, g)
			got := 0
			for _, share := range plan {
				got += len(share)
			}
			if err != nil || got != want {
				t.Fatalf("%s gave out %d of %d partitions: %v", assignor.Name(), got, want, err)
			}
		}
	})
}

type fixed map[string][]link.TopicPartition

func (fixed) Name() string { return "fixed" }

func (f fixed) Assign(Group) map[string][]link.TopicPartition { return f }

func TestBadPlansAreRefused(t *testing.T) {
	g := Group{Members: []Member{{ID: "1", Topics: []string{"a"}}, {ID: "2", Topics: []string{"a", "b"}}}, Partitions: map[string]int32{"a": 1, "b": 1}}
	for want, plan := range map[string]fixed{
		"a-0 twice": {"1": {{Topic: "a"}}, "2": {{Topic: "a"}}},
		"b-0":       {"1": {{Topic: "b"}}},
		"a-1":       {"1": {{Topic: "a", Partition: 1}}},
	} {
		if _, err := Run(plan, g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
