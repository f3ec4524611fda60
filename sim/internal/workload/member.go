package workload

import (
	"fmt"
	"slices"

	"github.com/kbench/kbench/net/client"
)

// A Member is an application that may belong to a group.
type Member interface{ membership() membership }

type membership struct {
	name, group, topic string
	core               *client.ConsumerCore // nil while it does not run
}

// Unstable says why some group has not settled: its members are in one generation
// and own every partition between them. It returns the empty string if all have.
func (s *Stage) Unstable(members []Member) string {
	for _, member := range members {
		m := member.membership()
		if m.group == "" {
			continue
		}
		var owned []client.TopicPartition
		for _, member := range members {
			other := member.membership()
			if other.group != m.group {
				continue
			}
			if m.core == nil || other.core == nil || other.core.Stats().Generation != m.core.Stats().Generation {
				return fmt.Sprintf("%s and %s are not in one generation of group %s", m.name, other.name, m.group)
			}
			owned = append(owned, other.core.Assignment()...)
		}
		for _, p := range s.Checker.Metadata().Partitions {
			if p.ID.Topic == m.topic && !slices.Contains(owned, client.TopicPartition{Topic: p.ID.Topic, Partition: p.ID.Index}) {
				return fmt.Sprintf("no member of group %s owns %s-%d", m.group, p.ID.Topic, p.ID.Index)
			}
		}
	}
	return ""
}
