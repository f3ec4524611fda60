// Package assign divides partitions among the members of a group. Its assignors
// give the same answers as the Java client's of the same name, so it does not
// matter which kind of client leads a group.
package assign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kbench/kbench/net/client/internal/link"
)

// An Assignor is run by the leader of a group at each rebalance.
type Assignor interface {
	// Name is the protocol name, which all members must have in common.
	Name() string
	// Assign returns the partitions of each member, by its ID. It runs with the
	// consumer's lock held.
	Assign(g Group) map[string][]link.TopicPartition
}

// A Group is what an Assignor has to go on.
type Group struct {
	// Members has the static members first, by InstanceID, then the rest by ID.
	Members []Member
	// Partitions counts the partitions of each subscribed topic that exists.
	Partitions map[string]int32
}

// A Member is one consumer of a group.
type Member struct {
	ID string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Topics is sorted.
	Topics []string
}

func (m *Member) wants(topic string) bool {
	_, found := slices.BinarySearch(m.Topics, topic)
	return found
}

// Run puts the group in order, runs the assignor, and checks that it gave no
// partition to two members, or to one that did not ask for it.
func Run(a Assignor, g Group) (map[string][]link.TopicPartition, error) {
	slices.SortFunc(g.Members, func(x, y Member) int {
		if (x.InstanceID == "") != (y.InstanceID == "") {
			return cmp.Compare(y.InstanceID, x.InstanceID)
		}
		return cmp.Or(cmp.Compare(x.InstanceID, y.InstanceID), cmp.Compare(x.ID, y.ID))
	})
	for _, m := range g.Members {
		slices.Sort(m.Topics)
	}
	plan := a.Assign(g)
	taken := map[link.TopicPartition]bool{}
	for _, m := range g.Members {
		for _, tp := range plan[m.ID] {
			switch {
			case taken[tp]:
				return nil, fmt.Errorf("assignor %q gave out %v twice", a.Name(), tp)
			case !m.wants(tp.Topic) || tp.Partition < 0 || tp.Partition >= g.Partitions[tp.Topic]:
				return nil, fmt.Errorf("assignor %q gave member %s the partition %v, which is not in its subscription", a.Name(), m.ID, tp)
			}
			taken[tp] = true
		}
	}
	return plan, nil
}

// Range gives each subscriber of a topic one run of its partitions.
type Range struct{}

// Name implements Assignor.
func (Range) Name() string { return "range" }

// Assign implements Assignor.
func (Range) Assign(g Group) map[string][]link.TopicPartition {
	plan := map[string][]link.TopicPartition{}
	for _, topic := range slices.Sorted(maps.Keys(g.Partitions)) {
		takers := slices.DeleteFunc(slices.Clone(g.Members), func(m Member) bool { return !m.wants(topic) })
		next := int32(0)
		for i, m := range takers {
			left, sharers := g.Partitions[topic]-next, int32(len(takers)-i)
			for range (left + sharers - 1) / sharers {
				plan[m.ID] = append(plan[m.ID], link.TopicPartition{Topic: topic, Partition: next})
				next++
			}
		}
	}
	return plan
}

// RoundRobin deals the partitions of all topics to the members in turn.
type RoundRobin struct{}

// Name implements Assignor.
func (RoundRobin) Name() string { return "roundrobin" }

// Assign implements Assignor.
func (RoundRobin) Assign(g Group) map[string][]link.TopicPartition {
	plan := map[string][]link.TopicPartition{}
	turn := 0
	for _, topic := range slices.Sorted(maps.Keys(g.Partitions)) {
		if !slices.ContainsFunc(g.Members, func(m Member) bool { return m.wants(topic) }) {
			continue
		}
		for next := int32(0); next < g.Partitions[topic]; turn++ {
			if m := &g.Members[turn%len(g.Members)]; m.wants(topic) {
				plan[m.ID] = append(plan[m.ID], link.TopicPartition{Topic: topic, Partition: next})
				next++
			}
		}
	}
	return plan
}
