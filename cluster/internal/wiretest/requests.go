package wiretest

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const timeoutMs = 60_000

// A Topic builds requests about itself. They have no version yet.
type Topic struct {
	Name string
	ID   [16]byte
}

// Create asks for the topic with the default replication factor. Each setting is key=value.
func (t Topic) Create(partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

// Delete asks to delete the topic by its name.
func (t Topic) Delete() *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMs, TopicNames: []string{t.Name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &t.Name}}}
}

// Metadata asks about the topic by its name.
func (t Topic) Metadata(autoCreate bool) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Name}}, AllowAutoTopicCreation: autoCreate}
}

// Produce writes with acks=all.
func (t Topic) Produce(partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMs, Topics: []kmsg.ProduceRequestTopic{
		{Topic: t.Name, TopicID: t.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}},
	}}
}

// Fetch reads partitions from an offset, without waiting and without a session.
func (t Topic) Fetch(offset int64, partitions ...int32) *kmsg.FetchRequest {
	topic := kmsg.FetchRequestTopic{Topic: t.Name, TopicID: t.ID}
	for _, index := range partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = index, offset, 1<<20
		topic.Partitions = append(topic.Partitions, p)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{topic}
	return req
}

// ListOffsets asks for the offset at a time, or at -1 the end and at -2 the start.
func (t Topic) ListOffsets(partition int32, timestampMs int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: t.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestampMs}}},
	}}
}

// DeleteRecords asks to move a partition's start to an offset.
func (t Topic) DeleteRecords(partition int32, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: t.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}

// DescribeConfigs asks for the named settings, or for all.
func (t Topic) DescribeConfigs(keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Name, ConfigNames: keys},
	}}
}

// Commit stores an offset for a group that has no members.
func (t Topic) Commit(group string, partition int32, offset int64, metadata *string) *kmsg.OffsetCommitRequest {
	p := kmsg.NewOffsetCommitRequestTopicPartition()
	p.Partition, p.Offset, p.Metadata = partition, offset, metadata
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: t.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{p}}}
	return req
}

// Committed asks for a group's offsets.
func (t Topic) Committed(group string, partitions ...int32) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.Name, Partitions: partitions}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.Name, Partitions: partitions}}}},
	}
}

// Join asks to join a group as a consumer of the topic.
func (t Topic) Join(group, member string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{t.Name}}
	return &kmsg.JoinGroupRequest{
		Group: group, MemberID: member, SessionTimeoutMillis: 5 * timeoutMs, RebalanceTimeoutMillis: 5 * timeoutMs, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}
