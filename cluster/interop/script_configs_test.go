package interop

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
)

func describeRequest(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: keys},
	}}
}

func describeConfigs(c *conversation) {
	topic := c.topic("described", 1, "segment.ms=60000")
	c.ask("all of a topic", topic.DescribeConfigs())
	c.ask("all with synonyms", describeRequest(ofTopic, topic.Name))
	c.ask("some of a topic", topic.DescribeConfigs("retention.ms", "colour"))
	c.ask("an unknown topic", unknownTopic.DescribeConfigs())
	c.ask("an illegal topic", illegalTopic.DescribeConfigs())
	c.ask("a topic twice", wiretest.With(topic.DescribeConfigs("segment.ms"), func(r *kmsg.DescribeConfigsRequest) { r.Resources = append(r.Resources, r.Resources...) }))
	c.ask("some of a broker", describeRequest(ofBroker, "1", "node.id", "num.partitions", "log.retention.ms", "message.max.bytes", "auto.create.topics.enable"))
	c.ask("the cluster's defaults", describeRequest(ofBroker, "", "log.retention.bytes"))
	c.ask("another broker", describeRequest(ofBroker, "9"))
	c.ask("a broker that is no number", describeRequest(ofBroker, "one"))
	c.ask("a group", describeRequest(kmsg.ConfigResourceTypeGroupConfig, "billing", "colour"))
}

func alterConfigs(c *conversation) {
	topic := c.topic("altered", 1, "segment.ms=60000")
	show := func(what string) {
		c.settle()
		c.ask(what, topic.DescribeConfigs("segment.ms", "retention.bytes", "cleanup.policy"))
	}
	replace := func(kind kmsg.ConfigResourceType, name, key string, value *string) *kmsg.AlterConfigsRequest {
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: kind, ResourceName: name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: key, Value: value}}},
		}}
	}
	c.ask("a topic", replace(ofTopic, topic.Name, "retention.bytes", new("5000")))
	c.ask("only validate", wiretest.With(replace(ofTopic, topic.Name, "retention.bytes", new("1")), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }))
	c.ask("an unknown setting", replace(ofTopic, topic.Name, "colour", new("red")))
	c.ask("a bad value", replace(ofTopic, topic.Name, "retention.bytes", new("many")))
	c.ask("a null value", replace(ofTopic, topic.Name, "retention.bytes", nil))
	c.ask("an unknown topic", replace(ofTopic, unknownTopic.Name, "retention.bytes", new("1")))
	c.ask("a fixed setting of a broker", replace(ofBroker, "1", "node.id", new("2")))
	show("after AlterConfigs")

	const set, remove, add, subtract = 0, 1, 2, 3
	change := func(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, key string, value *string) *kmsg.IncrementalAlterConfigsRequest {
		return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
			{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Op: op, Value: value}}},
		}}
	}
	c.ask("set", change(ofTopic, topic.Name, set, "segment.ms", new("70000")))
	c.ask("delete", change(ofTopic, topic.Name, remove, "retention.bytes", nil))
	c.ask("append", change(ofTopic, topic.Name, add, "cleanup.policy", new("compact")))
	show("after an append")
	c.ask("subtract", change(ofTopic, topic.Name, subtract, "cleanup.policy", new("delete")))
	c.ask("append to a number", change(ofTopic, topic.Name, add, "segment.ms", new("1")))
	c.ask("set to null", change(ofTopic, topic.Name, set, "segment.ms", nil))
	c.ask("a bad value", change(ofTopic, topic.Name, set, "segment.ms", new("0")))
	c.ask("a lag", change(ofTopic, topic.Name, set, "max.compaction.lag.ms", new("8")))
	c.ask("lags in the wrong order", change(ofTopic, topic.Name, set, "min.compaction.lag.ms", new("9")))
	c.ask("an unknown setting", change(ofTopic, topic.Name, set, "colour", new("red")))
	c.ask("delete an unknown setting", change(ofTopic, topic.Name, remove, "colour", nil))
	c.ask("an unknown topic", change(ofTopic, unknownTopic.Name, set, "segment.ms", new("1")))
	c.ask("a setting twice", wiretest.With(change(ofTopic, topic.Name, set, "segment.ms", new("70000")), func(r *kmsg.IncrementalAlterConfigsRequest) {
		r.Resources[0].Configs = append(r.Resources[0].Configs, r.Resources[0].Configs...)
	}))
	c.ask("a fixed setting of a broker", change(ofBroker, "1", set, "node.id", new("2")))
	c.ask("a fixed setting of the cluster", change(ofBroker, "", set, "auto.create.topics.enable", new("false")))
	c.ask("a default of the cluster", change(ofBroker, "", set, "log.retention.bytes", new("9000000")))
	show("under a default of the cluster")
	c.ask("a setting of a broker", change(ofBroker, "1", set, "log.retention.bytes", new("8000000")))
	show("under a setting of the broker")
	c.ask("with every source", describeRequest(ofBroker, "1", "log.retention.bytes"))
	c.ask("the cluster's defaults", describeRequest(ofBroker, "", "log.retention.bytes"))
	c.ask("delete of a broker", change(ofBroker, "1", remove, "log.retention.bytes", nil))
	c.ask("delete of the cluster", change(ofBroker, "", remove, "log.retention.bytes", nil))
	show("at the end")
}
