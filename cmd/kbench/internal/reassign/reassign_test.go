package reassign

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

func TestPlacerSpreadsEvenlyOverBrokersAndRacks(t *testing.T) {
	for _, shape := range []struct{ brokers, racks int }{{1, 1}, {3, 1}, {5, 1}, {4, 2}, {6, 3}, {9, 3}} {
		racks := map[int32]string{}
		for id := range shape.brokers {
			racks[int32(id)] = fmt.Sprint(id * shape.racks / shape.brokers)
		}
		for factor := 1; factor <= min(shape.brokers, 4); factor++ {
			p := newPlacer(slices.Collect(maps.Keys(racks)), racks)
			leads, holds := make([]int, shape.brokers), make([]int, shape.brokers)
			for range 10 * shape.brokers {
				replicas := p.next(factor)
				leads[replicas[0]]++
				brokers, used := map[int32]bool{}, map[string]bool{}
				for _, id := range replicas {
					holds[id]++
					brokers[id], used[racks[id]] = true, true
				}
				if len(brokers) != factor || len(used) != min(factor, shape.racks) {
					t.Fatalf("%+v: replicas %v are in %d racks", shape, replicas, len(used))
				}
			}
			if slices.Max(leads) != slices.Min(leads) || slices.Max(holds)-slices.Min(holds) > 2 {
				t.Errorf("%+v, factor %d: brokers lead %v and hold %v", shape, factor, leads, holds)
			}
		}
	}
}

func TestAMoveInProgress(t *testing.T) {
	s := state{
		Metadata: kadm.Metadata{
			Brokers: kadm.BrokerDetails{{NodeID: 1}, {NodeID: 2}, {NodeID: 3}, {NodeID: 4}},
			Topics:  kadm.TopicDetails{"a": {Partitions: kadm.PartitionDetails{0: {Replicas: []int32{2, 1}}, 1: {Replicas: []int32{1}}}}},
		},
		moves: map[admin.Partition]admin.Move{{Topic: "a"}: {Replicas: []int32{2, 1}, Adding: []int32{2}, Removing: []int32{1}}},
	}
	entries := []planfile.Entry{{Topic: "a", Partition: 1, Replicas: []int32{3}}}
	if s.check(entries, ExecuteOptions{}) == nil || s.check(entries, ExecuteOptions{Additional: true}) != nil {
		t.Error("a second move must need --additional, and no more")
	}
	changes := s.throttleChanges(entries, 5)
	want := map[string]string{leaderReplicasKey: "0:1,1:1", followerReplicasKey: "0:2,1:3"}
	if len(changes) != 4 || !maps.Equal(changes[0].Set, want) {
		t.Errorf("the throttle must cover both moves and brokers 1 to 3: %+v", changes)
	}
}
