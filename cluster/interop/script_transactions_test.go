package interop

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

// A transactor is a transactional producer. In the round of the lowest versions
// it speaks the first protocol, and in the other the second.
type transactor struct {
	*conversation
	id       string
	producer int64
	epoch    int16
}

func (c *conversation) transactor(base string) *transactor {
	p := &transactor{conversation: c, id: c.name(base)}
	eventually(c.t, func() error {
		c.prepare(&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKeys: []string{p.id}})
		resp := c.prepare(p.init(-1, -1)).(*kmsg.InitProducerIDResponse)
		p.producer, p.epoch = resp.ProducerID, resp.ProducerEpoch
		return codeError(resp.ErrorCode)
	})
	return p
}

// but returns the producer with something changed.
func (p transactor) but(change func(*transactor)) *transactor { return wiretest.With(&p, change) }

func (p *transactor) init(producer int64, epoch int16) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &p.id, TransactionTimeoutMillis: 600_000, ProducerID: producer, ProducerEpoch: epoch}
}

func (p *transactor) add(topic wiretest.Topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic.Name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic.Name, Partitions: partitions}},
		}},
	}
}

func (p *transactor) produce(topic wiretest.Topic, partition, sequence int32) *kmsg.ProduceRequest {
	b := batch("a", "b").From(p.producer, p.epoch, sequence)
	b.Attributes = wiretest.Transactional
	return wiretest.With(topic.Produce(partition, b.Bytes()), func(r *kmsg.ProduceRequest) { r.TransactionID = &p.id })
}

func (p *transactor) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group}
}

func (p *transactor) commitOffset(group string, topic wiretest.Topic, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}
}

func (p *transactor) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Commit: commit}
}

// end ends the transaction, waits for its markers, and takes on the next epoch.
func (p *transactor) end(what string, commit bool) {
	if resp := p.ask(what, p.endRequest(commit)).(*kmsg.EndTxnResponse); p.highest && resp.ErrorCode == 0 {
		p.producer, p.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	p.awaitMarkers()
}

func (p *transactor) describe() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.id}}
}

func (p *transactor) awaitMarkers() {
	eventually(p.t, func() error {
		if state := p.prepare(p.describe()).(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State; strings.HasPrefix(state, "Prepare") {
			return fmt.Errorf("%s is in %s", p.id, state)
		}
		return nil
	})
}

// look asks what readers and operators see.
func (p *transactor) look(when string, topic wiretest.Topic, group string) {
	p.ask(when, wiretest.With(topic.Fetch(0, 0), func(r *kmsg.FetchRequest) { r.IsolationLevel = 1 }))
	p.askAt(7, when, wiretest.With(topic.ListOffsets(0, -1), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
	p.ask(when, topic.Committed(group, 0))
	p.askAt(7, "stable, "+when, wiretest.With(topic.Committed(group, 0), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
	p.ask(when, p.describe())
	p.ask(when, &kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{p.producer}, DurationFilterMillis: -1})
	p.ask(when, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic.Name, Partitions: []int32{0}}}})
}

func runTransactions(c *conversation) {
	p, topic, group := c.transactor("payments"), c.topic("transacted", 2), c.name("transacted")
	c.ask("of a transactional id", &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: p.id, CoordinatorKeys: []string{p.id}})
	state := wiretest.Topic{Name: "__transaction_state"}
	c.ask("the transactions topic", state.Metadata(false))
	c.ask("the transactions topic", state.DescribeConfigs("cleanup.policy", "segment.bytes", "compression.type", "unclean.leader.election.enable"))
	c.askAt(12, "the transactions topic", state.Produce(0, batch("a").Bytes()))
	p.look("before any transaction", topic, group)

	sequence := int32(0)
	for i, commit := range []bool{true, false} {
		what := fmt.Sprintf("with commit=%t", commit)
		if !c.highest {
			c.ask(what, p.add(topic, 0))
			c.ask(what, p.addOffsets(group))
		}
		c.ask("in a transaction "+what, p.produce(topic, 0, sequence))
		c.ask("in a transaction "+what+", repeated", p.produce(topic, 0, sequence))
		c.ask(what, p.commitOffset(group, topic, int64(10+i)))
		p.look("in a transaction "+what, topic, group)
		before := *p
		p.end(what, commit)
		c.ask(what+", repeated", before.endRequest(commit))
		c.ask(what+", reversed", before.endRequest(!commit))
		c.ask("after the end "+what, before.produce(topic, 0, sequence+2))
		p.look("after the end "+what, topic, group)
		if !c.highest {
			sequence += 2
		}
	}
}

func refuseTransactions(c *conversation) {
	p, topic, group := c.transactor("refused"), c.topic("untransacted", 2), c.name("untransacted")
	for what, timeoutMs := range map[string]int32{"no timeout": 0, "a long timeout": 1 << 30} {
		c.ask(what, wiretest.With(p.init(-1, -1), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = timeoutMs }))
	}
	c.ask("a commit of nothing", p.endRequest(true))
	c.askAt(11, "a partition that was not added", p.produce(topic, 0, 0))
	c.askAt(4, "a group that was not added", p.commitOffset(group, topic, 1))
	c.askAt(3, "an unknown partition among others", p.add(topic, 0, 9))
	c.askAt(3, "an unknown topic", p.add(unknownTopic, 0))
	c.ask("a partition", p.add(topic, 0))
	c.askAt(5, "to verify", wiretest.With(p.add(topic, 0, 1), func(r *kmsg.AddPartitionsToTxnRequest) { r.Transactions[0].VerifyOnly = true }))
	c.ask("a group", p.addOffsets(group))
	c.ask("an unknown topic", p.commitOffset(group, unknownTopic, 1))
	c.askAt(3, "a stranger to the group", wiretest.With(p.commitOffset(group, topic, 1), func(r *kmsg.TxnOffsetCommitRequest) { r.MemberID, r.Generation = "stranger", 4 }))
	c.askAt(11, "a partition that was added", p.produce(topic, 0, 0))
	c.ask("outside the open transaction", topic.Produce(0, batch("a").From(p.producer, p.epoch, 2).Bytes()))

	misuse := func(what string, wrong *transactor) {
		c.ask(what, wrong.add(topic, 1))
		c.ask(what, wrong.addOffsets(group))
		c.ask(what, wrong.produce(topic, 1, 0))
		c.ask(what, wrong.commitOffset(group, topic, 1))
		c.ask(what, wrong.endRequest(true))
	}
	unknown := p.but(func(p *transactor) { p.id = "unknown" })
	misuse("an unknown transactional id", unknown)
	misuse("another producer id", p.but(func(p *transactor) { p.producer += 1000 }))
	c.ask("an unknown transactional id", unknown.describe())
	c.ask("an unknown state", &kmsg.ListTransactionsRequest{StateFilters: []string{"Sleeping"}, DurationFilterMillis: -1})
	c.ask("unknown partitions", &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{
		{Topic: topic.Name, Partitions: []int32{9}}, {Topic: unknownTopic.Name, Partitions: []int32{0}},
	}})

	successor := c.transactor("refused")
	successor.look("after a successor's start", topic, group)
	misuse("a fenced producer", p)
	c.askAt(4, "a fenced producer", p.init(p.producer, p.epoch))
	c.askAt(4, "the next epoch", successor.init(successor.producer, successor.epoch))
	c.askAt(4, "the next epoch, repeated", successor.init(successor.producer, successor.epoch))

	mark := func(what string, topic wiretest.Topic, epoch int16) {
		c.ask(what, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.producer, ProducerEpoch: epoch, CoordinatorEpoch: 5,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic.Name, Partitions: []int32{0}}},
		}}})
	}
	mark("an operator's abort", topic, successor.epoch)
	mark("an old epoch", topic, p.epoch)
	mark("an unknown topic", unknownTopic, successor.epoch)
}
