package interop

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

func createTopics(c *conversation) {
	named := func(base string) wiretest.Topic { return wiretest.Topic{Name: c.name(base)} }
	refused := named("refused")
	create := func(what string, topic wiretest.Topic, change func(*kmsg.CreateTopicsRequestTopic)) {
		req := topic.Create(-1)
		change(&req.Topics[0])
		c.ask(what, req)
	}
	assign := func(partition int32, replicas ...int32) func(*kmsg.CreateTopicsRequestTopic) {
		return func(t *kmsg.CreateTopicsRequestTopic) {
			t.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: partition, Replicas: replicas}}
		}
	}
	c.ask("as Streams does", named("a.b").Create(2, "cleanup.policy=compact,delete", "retention.ms=1000000"))
	c.ask("one that exists", named("a.b").Create(2))
	c.ask("a colliding name", named("a_b").Create(1))
	c.ask("an illegal name", illegalTopic.Create(1))
	c.ask("two dots", wiretest.Topic{Name: ".."}.Create(1))
	c.ask("a long name", wiretest.Topic{Name: strings.Repeat("n", 250)}.Create(1))
	c.ask("the metadata log's name", wiretest.Topic{Name: "__cluster_metadata"}.Create(1))
	c.ask("no partitions", refused.Create(0))
	c.ask("too many partitions", refused.Create(10_001))
	c.ask("an unknown setting", refused.Create(1, "colour=red"))
	c.ask("a setting of the wrong type", refused.Create(1, "retention.ms=soon"))
	c.ask("a setting out of range", refused.Create(1, "segment.bytes=100"))
	c.ask("an unknown policy", refused.Create(1, "cleanup.policy=shred"))
	c.ask("lags in the wrong order", refused.Create(1, "min.compaction.lag.ms=9", "max.compaction.lag.ms=8"))
	c.ask("only validate", wiretest.With(refused.Create(1), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	c.ask("a name twice", wiretest.With(refused.Create(1), func(r *kmsg.CreateTopicsRequest) { r.Topics = append(r.Topics, r.Topics...) }))
	create("a null setting", refused, func(t *kmsg.CreateTopicsRequestTopic) {
		t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}
	})
	create("no replicas", refused, func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = 0 })
	create("more replicas than brokers", refused, func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = 2 })
	create("an assignment", named("assigned"), assign(0, 1))
	create("an assignment from partition 1", refused, assign(1, 1))
	create("an assignment to an unknown broker", refused, assign(0, 9))
	create("an assignment to a broker twice", refused, assign(0, 1, 1))
	create("an assignment and a count", refused, func(t *kmsg.CreateTopicsRequestTopic) {
		assign(0, 1)(t)
		t.NumPartitions = 1
	})
	c.settle()
	c.askAt(12, "after refusals", refused.Metadata(false))
}

func growTopics(c *conversation) {
	topic := c.topic("grown", 2)
	grow := func(name string, count int32, replicas ...int32) *kmsg.CreatePartitionsRequest {
		t := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
		if replicas != nil {
			t.Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: replicas}}
		}
		return &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{t}}
	}
	c.ask("more", grow(topic.Name, 3))
	c.ask("as many", grow(topic.Name, 3))
	c.ask("fewer", grow(topic.Name, 1))
	c.ask("with an assignment", grow(topic.Name, 4, 1))
	c.ask("a short assignment", grow(topic.Name, 6, 1))
	c.ask("an unknown broker", grow(topic.Name, 5, 9))
	c.ask("an unknown topic", grow(unknownTopic.Name, 2))
	c.ask("only validate", wiretest.With(grow(topic.Name, 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
	c.ask("a name twice", wiretest.With(grow(topic.Name, 9), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics...) }))
	c.settle()
	c.ask("a grown topic", topic.Metadata(false))
}

func deleteTopics(c *conversation) {
	topic := c.filledTopic("deleted")
	c.ask("by name", topic.Delete())
	c.ask("one that is gone", topic.Delete())
	c.ask("an illegal name", illegalTopic.Delete())
	c.ask("a name twice", wiretest.With(c.topic("twice", 1).Delete(), func(r *kmsg.DeleteTopicsRequest) {
		r.TopicNames, r.Topics = append(r.TopicNames, r.TopicNames...), append(r.Topics, r.Topics...)
	}))
	c.settle()
	c.ask("a deleted topic", topic.Fetch(0, 1))
	c.ask("a deleted topic", topic.Produce(1, batch("a").Bytes()))

	reborn := c.topic("deleted", 3)
	c.ask("a topic's former self", topic.Fetch(0, 1))
	c.ask("a recreated topic", reborn.Fetch(0, 1))
	if c.highest {
		remove := func(what string, t kmsg.DeleteTopicsRequestTopic) {
			c.ask(what, &kmsg.DeleteTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteTopicsRequestTopic{t}})
		}
		remove("by name and id", kmsg.DeleteTopicsRequestTopic{Topic: &reborn.Name, TopicID: reborn.ID})
		remove("by neither", kmsg.DeleteTopicsRequestTopic{})
		remove("by an old id", kmsg.DeleteTopicsRequestTopic{TopicID: topic.ID})
		remove("by id", kmsg.DeleteTopicsRequestTopic{TopicID: reborn.ID})
	}
}
