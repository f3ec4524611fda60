package interop

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	groupPartitions = 4
	roundRecords    = 200
)

// An application writes to a topic and reads it in a group, with one library.
type application struct {
	// produce writes each value with itself as the key.
	produce func(values []string)
	// join starts a member, which commits what it has received.
	join func(receive func(value string)) (leave func())
}

func TestGroupsThroughARebalance(t *testing.T) {
	for name, open := range map[string]func(t *testing.T, c cluster, topic, group string) application{
		"kcat": kcatApplication, "sarama": saramaApplication, "kafka-go": kafkaGoApplication, "Spring": springApplication,
	} {
		t.Run(name, func(t *testing.T) {
			onOneAndThree(t, func(t *testing.T, c cluster) {
				g := &groupRun{t: t, admin: kadm.NewClient(c.client(t)), topic: c.createTopic(t, groupPartitions), group: uniqueName("group")}
				g.app = open(t, c, g.topic, g.group)
				leaveFirst := g.join("first")
				g.round("first")
				leaveSecond := g.join("second")
				g.round("first", "second")
				leaveFirst()
				g.round("second")
				leaveSecond()
			})
		})
	}
}

type groupRun struct {
	t            *testing.T
	admin        *kadm.Client
	app          application
	topic, group string
	produced     int

	mu        sync.Mutex
	values    []string // received in this round
	receivers []string // of each value
}

func (g *groupRun) join(member string) (leave func()) {
	leave = sync.OnceFunc(g.app.join(func(value string) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.values, g.receivers = append(g.values, value), append(g.receivers, member)
	}))
	g.t.Cleanup(leave)
	return leave
}

// round checks that the members share new records, and get each once. It ends
// with everything committed, so the next rebalance has no excuse to repeat any.
func (g *groupRun) round(members ...string) {
	g.t.Helper()
	eventually(g.t, func() error { return g.stableWith(len(members)) })
	values := numbers(g.produced + roundRecords)[g.produced:]
	g.app.produce(values)
	g.produced += roundRecords
	eventually(g.t, g.caughtUp)

	g.mu.Lock()
	defer g.mu.Unlock()
	expectSame(g.t, "records", slices.Sorted(slices.Values(g.values)), slices.Sorted(slices.Values(values)))
	expectSame(g.t, "members with records", slices.Compact(slices.Sorted(slices.Values(g.receivers))), members)
	g.values, g.receivers = nil, nil
}

func (g *groupRun) stableWith(members int) error {
	groups, err := g.admin.DescribeGroups(bounded(g.t), g.group)
	if d := groups[g.group]; err == nil && (d.State != "Stable" || len(d.Members) != members) {
		return fmt.Errorf("the group is %q with %d members, want %d", d.State, len(d.Members), members)
	}
	return err
}

func (g *groupRun) caughtUp() error {
	offsets, err := g.admin.FetchOffsets(bounded(g.t), g.group)
	committed := 0
	offsets.Each(func(o kadm.OffsetResponse) { committed += int(o.At) })
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil && (committed != g.produced || len(g.values) < roundRecords) {
		return fmt.Errorf("%d of %d records are committed, and %d of the round's are received", committed, g.produced, len(g.values))
	}
	return err
}
