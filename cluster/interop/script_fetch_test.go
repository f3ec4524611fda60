package interop

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

func codeError(code int16) error { return kerr.ErrorForCode(code) }

// filledTopic has an empty partition 0, and two more with offsets 0 to 8 in
// three batches, of which the second is the latest in time.
func (c *conversation) filledTopic(base string) wiretest.Topic {
	topic := c.topic(base, 3)
	for _, partition := range []int32{1, 2} {
		for _, laterMs := range []int64{100, 300, 200} {
			c.prepare(topic.Produce(partition, wiretest.NewBatch(startMs+laterMs, nil, "a", "b", "c").Bytes()))
		}
	}
	return topic
}

func fetchRecords(c *conversation) {
	topic := c.filledTopic("fetch")
	fetch := func(what string, change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) {
		req := topic.Fetch(0, 1)
		change(req, &req.Topics[0].Partitions[0])
		c.ask(what, req)
	}
	c.ask("everything", topic.Fetch(0, 0, 1, 2))
	c.ask("inside a batch", topic.Fetch(4, 1))
	c.ask("at the end", topic.Fetch(9, 1))
	c.ask("past the end", topic.Fetch(10, 1))
	c.ask("a negative offset", topic.Fetch(-1, 1))
	c.ask("an unknown partition", topic.Fetch(0, 1, 3, -1))
	c.ask("a partition twice", topic.Fetch(0, 1, 1))
	c.ask("an unknown topic", unknownTopic.Fetch(0, 0))
	c.ask("no topics", kmsg.NewPtrFetchRequest())
	c.ask("a response limit under one batch", wiretest.With(topic.Fetch(0, 0, 1, 2), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
	c.ask("a zstd topic", c.topic("zstd", 1, "compression.type=zstd").Fetch(0, 0))
	type partition = kmsg.FetchRequestTopicPartition
	fetch("a partition limit under one batch", func(_ *kmsg.FetchRequest, p *partition) { p.PartitionMaxBytes = 1 })
	fetch("a partition limit of zero", func(_ *kmsg.FetchRequest, p *partition) { p.PartitionMaxBytes = 0 })
	fetch("a limit inside the second batch", func(_ *kmsg.FetchRequest, p *partition) { p.PartitionMaxBytes = 120 })
	fetch("committed", func(r *kmsg.FetchRequest, _ *partition) { r.IsolationLevel = 1 })
	fetch("committed at the end", func(r *kmsg.FetchRequest, p *partition) { r.IsolationLevel, p.FetchOffset = 1, 9 })
	fetch("less than the minimum", func(r *kmsg.FetchRequest, _ *partition) { r.MinBytes, r.MaxWaitMillis = 1<<20, 20 })
	fetch("the current epoch", func(_ *kmsg.FetchRequest, p *partition) { p.CurrentLeaderEpoch = 0 })
	fetch("a future epoch", func(_ *kmsg.FetchRequest, p *partition) { p.CurrentLeaderEpoch = 1 })
	fetch("a diverged log", func(_ *kmsg.FetchRequest, p *partition) { p.LastFetchedEpoch, p.FetchOffset = 0, 20 })
	fetch("a last epoch from the future", func(_ *kmsg.FetchRequest, p *partition) { p.LastFetchedEpoch, p.FetchOffset = 4, 3 })
	fetch("as the verification tool", func(r *kmsg.FetchRequest, _ *partition) { r.ReplicaID, r.ReplicaState.ID = -2, -2 })
	fetch("as an unknown follower", func(r *kmsg.FetchRequest, _ *partition) { r.ReplicaID, r.ReplicaState.ID = 9, 9 })
}

func fetchInASession(c *conversation) {
	if !c.highest {
		return
	}
	topic := c.filledTopic("session")
	id := c.ask("open a session", wiretest.With(topic.Fetch(0, 0, 1), func(r *kmsg.FetchRequest) { r.SessionEpoch = 0 })).(*kmsg.FetchResponse).SessionID
	next := func(what string, epoch int32, req *kmsg.FetchRequest) {
		req.SessionID, req.SessionEpoch = id, epoch
		c.ask(what, req)
	}
	next("move to the end", 1, topic.Fetch(9, 1))
	next("nothing new", 2, kmsg.NewPtrFetchRequest())
	c.prepare(topic.Produce(0, batch("news").Bytes()))
	next("news in an unnamed partition", 3, kmsg.NewPtrFetchRequest())
	next("forget one and add one", 4, wiretest.With(topic.Fetch(9, 2), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: topic.ID, Partitions: []int32{0}}}
	}))
	next("a wrong session epoch", 9, kmsg.NewPtrFetchRequest())
	c.conn = c.dial()
	next("a session on another connection", 5, kmsg.NewPtrFetchRequest())
	next("close the session", -1, kmsg.NewPtrFetchRequest())
	next("a closed session", 6, kmsg.NewPtrFetchRequest())
}

func listOffsets(c *conversation) {
	topic := c.filledTopic("offsets")
	for _, special := range []int64{-1, -2, -3, -4, -9, 0} {
		c.ask(fmt.Sprint("time ", special), topic.ListOffsets(1, special))
		c.ask(fmt.Sprint("time ", special, " in an empty log"), topic.ListOffsets(0, special))
	}
	for _, laterMs := range []int64{101, 150, 201, 302, 303} {
		c.ask(fmt.Sprint("start plus ", laterMs), topic.ListOffsets(1, startMs+laterMs))
	}
	c.ask("an unknown partition", topic.ListOffsets(3, -1))
	c.ask("an unknown topic", unknownTopic.ListOffsets(0, -1))
	c.ask("committed", wiretest.With(topic.ListOffsets(1, -1), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
	c.ask("a future epoch", wiretest.With(topic.ListOffsets(1, -1), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 1 }))
	c.ask("a partition twice", wiretest.With(topic.ListOffsets(1, -1), func(r *kmsg.ListOffsetsRequest) {
		r.Topics[0].Partitions = append(r.Topics[0].Partitions, r.Topics[0].Partitions...)
	}))

	epochEnd := func(what, name string, partition, current, epoch int32) {
		c.ask(what, &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: epoch}}},
		}})
	}
	epochEnd("the current epoch", topic.Name, 1, 0, 0)
	epochEnd("an empty log", topic.Name, 0, -1, 0)
	epochEnd("no epoch", topic.Name, 1, -1, -1)
	epochEnd("a later epoch", topic.Name, 1, -1, 3)
	epochEnd("a future leader", topic.Name, 1, 3, 0)
	epochEnd("an unknown partition", topic.Name, 3, -1, 0)
	epochEnd("an unknown topic", unknownTopic.Name, 0, -1, 0)
}

func deleteRecords(c *conversation) {
	topic := c.filledTopic("trimmed")
	c.ask("into a batch", topic.DeleteRecords(1, 4))
	c.ask("backwards", topic.DeleteRecords(1, 2))
	c.ask("past the end", topic.DeleteRecords(1, 10))
	c.ask("a negative offset", topic.DeleteRecords(1, -2))
	c.ask("everything", topic.DeleteRecords(2, -1))
	c.ask("an empty log", topic.DeleteRecords(0, 0))
	c.ask("an unknown partition", topic.DeleteRecords(3, 0))
	c.ask("an unknown topic", unknownTopic.DeleteRecords(0, 0))
	c.ask("a compacted topic", c.topic("untrimmed", 1, "cleanup.policy=compact").DeleteRecords(0, 0))
	c.ask("before the new start", topic.Fetch(3, 1))
	c.ask("at the new start", topic.Fetch(4, 1))
	c.ask("the new start", topic.ListOffsets(1, -2))
	c.ask("a time before the new start", topic.ListOffsets(1, 0))
	c.ask("after a trim", topic.Produce(1, batch("a").Bytes()))
}
