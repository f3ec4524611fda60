package interop

import (
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

func produceBatches(c *conversation) {
	topic := c.topic("produce", 2, "max.message.bytes=2000")
	valid, long := batch("a", "b").Bytes(), strings.Repeat("long ", 100)
	c.ask("a batch", topic.Produce(0, valid))
	c.ask("acks=1", wiretest.With(topic.Produce(0, valid), func(r *kmsg.ProduceRequest) { r.Acks = 1 }))
	c.ask("acks=2", wiretest.With(topic.Produce(0, valid), func(r *kmsg.ProduceRequest) { r.Acks = 2 }))
	c.ask("acks=2 to an unknown topic", wiretest.With(unknownTopic.Produce(0, valid), func(r *kmsg.ProduceRequest) { r.Acks = 2 }))
	c.ask("acks=0 to an unknown topic", wiretest.With(unknownTopic.Produce(0, valid), func(r *kmsg.ProduceRequest) { r.Acks = 0 }))
	c.ask("an unknown topic", unknownTopic.Produce(0, valid))
	c.ask("an illegal topic", illegalTopic.Produce(0, valid))
	c.ask("an unknown partition", topic.Produce(2, valid))
	c.ask("a negative partition", topic.Produce(-1, valid))
	c.ask("no topics", &kmsg.ProduceRequest{Acks: 1})
	c.ask("a good and a bad partition", wiretest.With(topic.Produce(0, valid), func(r *kmsg.ProduceRequest) {
		r.Topics[0].Partitions = append(r.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: 9, Records: valid})
	}))
	c.askAt(0, "an old version", topic.Produce(0, valid))
	c.askAt(oldestProduce-1, "an old version", topic.Produce(0, valid))
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		c.ask("each codec", topic.Produce(0, batch(long, long).Compress(codec).Bytes()))
	}
	c.ask("leader epoch 7", topic.Produce(0, wiretest.With(batch("a"), func(b *wiretest.Batch) { b.PartitionLeaderEpoch = 7 }).Bytes()))
	c.ask("no max timestamp", topic.Produce(0, wiretest.With(batch("a", "b"), func(b *wiretest.Batch) { b.MaxTimestamp = -1 }).Bytes()))
	c.ask("no timestamp", topic.Produce(0, wiretest.NewBatch(-1, nil, "a").Bytes()))
	c.ask("what was produced", topic.Fetch(0, 0))

	// Each has a partition of its own, so that one difference stays one.
	changed := func(change func(*wiretest.Batch)) []byte { return wiretest.With(batch("a", "b"), change).Bytes() }
	faulty := []struct {
		what    string
		records []byte
	}{
		{"no bytes", []byte{}},
		{"half a header", valid[:30]},
		{"a cut batch", valid[:len(valid)-1]},
		{"two batches", slices.Concat(valid, valid)},
		{"a bad CRC", append(slices.Clone(valid[:len(valid)-1]), 1)},
		{"a batch over the limit", batch(long, long, long, long, long).Bytes()},
		{"no records", batch().Bytes()},
		{"magic 1", changed(func(b *wiretest.Batch) { b.Magic = 1 })},
		{"magic 3", changed(func(b *wiretest.Batch) { b.Magic = 3 })},
		{"a base offset", changed(func(b *wiretest.Batch) { b.FirstOffset = 5 })},
		{"a count beyond the offset range", changed(func(b *wiretest.Batch) { b.NumRecords++ })},
		{"fewer records than counted", changed(func(b *wiretest.Batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 })},
		{"more records than counted", changed(func(b *wiretest.Batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 })},
		{"a control batch", changed(func(b *wiretest.Batch) { b.Attributes = wiretest.Control })},
		{"a claim of LogAppendTime", changed(func(b *wiretest.Batch) { b.Attributes = wiretest.LogAppendTime })},
		{"a transactional batch", changed(func(b *wiretest.Batch) { b.From(5, 0, 0).Attributes = wiretest.Transactional })},
		{"an unknown codec", changed(func(b *wiretest.Batch) { b.Attributes = 6 })},
		{"gzip that is not", changed(func(b *wiretest.Batch) { b.Attributes = 1 })},
		{"a negative sequence", batch("a").From(5, 0, -1).Bytes()},
		{"a time far ahead", wiretest.NewBatch(startMs+24*3600_000, nil, "a").Bytes()},
	}
	topic = c.topic("faulty", int32(len(faulty)), "max.message.bytes=2000")
	for i, f := range faulty {
		c.ask(f.what, topic.Produce(int32(i), f.records))
	}

	compacted := c.topic("compacted", 1, "cleanup.policy=compact")
	c.ask("no key on a compacted topic", compacted.Produce(0, wiretest.NewBatch(startMs, nil, "a").Bytes()))
	c.ask("to a LogAppendTime topic", c.topic("stamped", 1, "message.timestamp.type=LogAppendTime").Produce(0, valid))
	plain := c.topic("plain", 1, "compression.type=uncompressed")
	c.ask("gzip to an uncompressed topic", plain.Produce(0, batch(long, long).Compress(kgo.GzipCompression()).Bytes()))
	c.ask("what was decompressed", plain.Fetch(0, 0))
	c.ask("min ISR above the replicas", c.topic("strict", 1, "min.insync.replicas=2").Produce(0, valid))
}

func produceIdempotently(c *conversation) {
	initProducer := func(what string, id int64, epoch int16, transactionalID *string) {
		c.ask(what, &kmsg.InitProducerIDRequest{ProducerID: id, ProducerEpoch: epoch, TransactionalID: transactionalID, TransactionTimeoutMillis: 1000})
	}
	eventually(c.t, func() error { // Kafka fetches its first block of ids on demand
		return codeError(c.prepare(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ErrorCode)
	})
	initProducer("a new producer", -1, -1, nil)
	initProducer("a known producer", 3, 0, nil)
	initProducer("an id without an epoch", 3, -1, nil)
	initProducer("an empty transactional id", -1, -1, new(""))

	topic := c.topic("idempotent", 2)
	send := func(what string, producer int64, epoch int16, sequence int32) {
		c.ask(what, topic.Produce(0, batch("a", "b").From(producer, epoch, sequence).Bytes()))
	}
	for i := range int32(6) {
		send("in sequence", 1, 0, 2*i)
	}
	send("the last batch repeated", 1, 0, 10)
	send("the fifth last repeated", 1, 0, 2)
	send("the sixth last repeated", 1, 0, 0)
	send("an overlap", 1, 0, 11)
	send("a gap", 1, 0, 13)
	send("a new epoch in mid-sequence", 1, 1, 12)
	send("a new epoch", 1, 1, 0)
	send("an old epoch", 1, 0, 12)
	send("a stranger in mid-sequence", 2, 0, math.MaxInt32-2)
	send("across the wrap", 2, 0, math.MaxInt32)
	send("after the wrap", 2, 0, 1)
	c.ask("a stranger in mid-sequence on an empty log", topic.Produce(1, batch("a").From(3, 0, 9).Bytes()))
}
