package check

import (
	"slices"
	"testing"
	"time"

	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/observe"
)

var (
	orders   = observe.PartitionID{Topic: "orders", TopicID: [16]byte{1}}
	ordersTP = TopicPartition{Topic: "orders"}
)

// A fixture plays three brokers by hand. It starts with broker 1 leading epoch
// 0, and with offsets 0 and 1 committed on all of them.
type fixture struct {
	*Checker
	t        *testing.T
	now      time.Duration
	index    uint64
	brokers  []observe.Broker
	meta     observe.Partition
	producer *Producer
	first    []*Send
	logs     map[int32][]record.Batch
}

func newFixture(t *testing.T, profile Profile) *fixture {
	f := &fixture{
		t: t, index: 10, producer: &Producer{Name: "shop", Acks: -1, Idempotent: true}, logs: map[int32][]record.Batch{},
		brokers: []observe.Broker{{ID: 1, Epoch: 1}, {ID: 2, Epoch: 2}, {ID: 3, Epoch: 3}},
		meta: observe.Partition{
			ID: orders, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}, HasLeader: true, Leader: 1, MinISR: 2, Election: observe.ElectionInitial,
		},
	}
	f.Checker = New(Options{Profile: profile, Nodes: 3, ReplicaLag: time.Second, Now: func() time.Duration { return f.now }})
	for node := int32(1); node <= 3; node++ {
		f.Started(node, func() bool { return true })
	}
	f.apply(func(*observe.Partition) {})
	for _, n := range f.nodes[1:] {
		n.LogOpened(orders, 0, 0, func() []byte { return nil })
	}
	f.lead(1, 0)
	f.first = []*Send{f.send(), f.send()}
	f.write(1, f.first...)
	for _, node := range []int32{2, 3} {
		f.replicate(1, node)
		f.follow(node, 0)
	}
	f.lead(1, 2)
	return f
}

func (f *fixture) send() *Send {
	s := f.NewSend(f.producer, "orders", 0, []byte("key"), 8)
	f.Taken(s)
	return s
}

// apply commits a change of the partition.
func (f *fixture) apply(change func(*observe.Partition)) {
	change(&f.meta)
	f.index++
	f.meta.PartitionEpoch++
	f.nodes[1].MetadataApplied(observe.Metadata{Index: f.index, Brokers: f.brokers, Partitions: []observe.Partition{f.meta}})
}

func (f *fixture) elect(leader int32, how observe.Election, isr ...int32) {
	f.apply(func(m *observe.Partition) {
		m.HasLeader, m.Leader, m.Election, m.ISR, m.ELR = true, leader, how, isr, nil
		m.LeaderEpoch++
	})
}

// fall leaves the partition without a leader or an ISR.
func (f *fixture) fall(elr, lastKnown []int32) {
	f.apply(func(m *observe.Partition) {
		m.HasLeader, m.ISR, m.ELR, m.LastKnownELR = false, nil, elr, lastKnown
		m.LeaderEpoch++
	})
}

func (f *fixture) end(node int32) int64 { return int64(len(f.logs[node])) }

func (f *fixture) batch(offset int64, epoch int32, key, value []byte) record.Batch {
	var builder record.Builder
	builder.Reset(nil)
	builder.Append(1, key, value, nil)
	b, err := builder.Finish(record.None, record.NoProducer)
	if err != nil {
		f.t.Fatal(err)
	}
	b.SetBaseOffset(record.Offset(offset))
	b.SetLeaderEpoch(record.LeaderEpoch(epoch))
	return b
}

func (f *fixture) add(node int32, b record.Batch) {
	f.logs[node] = append(f.logs[node], b)
	f.nodes[node].LogAppended(orders, func() []byte { return b })
}

// write appends each send as a batch of its own, in the newest epoch.
func (f *fixture) write(leader int32, sends ...*Send) {
	for _, s := range sends {
		f.add(leader, f.batch(f.end(leader), f.meta.LeaderEpoch, s.Key, s.Value))
	}
}

// replicate copies what the follower lacks, and reports its next fetch.
func (f *fixture) replicate(leader, follower int32) {
	for _, b := range f.logs[leader][f.end(follower):] {
		f.add(follower, b)
	}
	f.nodes[leader].FetchReceived(orders, observe.FollowerFetch{
		Broker: follower, BrokerEpoch: f.brokers[follower-1].Epoch, LeaderEpoch: f.meta.LeaderEpoch,
		Offset: f.end(follower), LastFetchedEpoch: int32(f.logs[follower][f.end(follower)-1].LeaderEpoch()),
	})
}

func (f *fixture) state(node int32, highWatermark int64) observe.Replica {
	return observe.Replica{
		LeaderEpoch: f.meta.LeaderEpoch, PartitionEpoch: f.meta.PartitionEpoch,
		LastStable: highWatermark, HighWatermark: highWatermark, LogEnd: f.end(node),
	}
}

func (f *fixture) follow(node int32, highWatermark int64) {
	f.nodes[node].ReplicaChanged(orders, f.state(node, highWatermark))
}

func (f *fixture) lead(node int32, highWatermark int64, tweaks ...func(*observe.Replica)) {
	s := f.state(node, highWatermark)
	s.Leads, s.ISR, s.MaximalISR, s.MinISR = true, f.meta.ISR, f.meta.ISR, f.meta.MinISR
	for _, tweak := range tweaks {
		tweak(&s)
	}
	f.nodes[node].ReplicaChanged(orders, s)
}

// restart kills a broker, registers it again with the given change, and opens
// the first records of its log.
func (f *fixture) restart(node int32, records int64, change func(*observe.Partition)) {
	f.nodes[node].Stopped(false)
	f.brokers[node-1].Epoch = int64(f.index + 1)
	f.Started(node, func() bool { return true })
	f.apply(change)
	f.logs[node] = f.logs[node][:records]
	f.nodes[node].LogOpened(orders, 0, records, func() []byte { return slices.Concat(f.logs[node]...) })
}

// commitWithout3 takes broker 3 out of the ISR and commits offset 2.
func (f *fixture) commitWithout3() *Send {
	f.apply(func(m *observe.Partition) { m.ISR = []int32{1, 2} })
	s := f.send()
	f.write(1, s)
	f.replicate(1, 2)
	f.lead(1, 3)
	return s
}

// loseOffset2 has broker 3 win an unclean election without the last record.
func (f *fixture) loseOffset2() {
	f.Topic("orders").MayElectUnclean = true
	f.brokers[0].Fenced, f.brokers[1].Fenced = true, true
	f.fall([]int32{1, 2}, nil)
	f.apply(func(m *observe.Partition) { m.MinISR, m.ELR = 1, nil })
	f.elect(3, observe.ElectionUnclean, 3)
}

func (f *fixture) read(r *Reader, offset int64, s *Send) {
	r.Received(ordersTP, offset, s.Key, s.Value, nil)
}
