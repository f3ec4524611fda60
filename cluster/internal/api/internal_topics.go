package api

import (
	"cmp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/meta"
)

// internalFactor is the replication factor of an internal topic in a cluster that
// is large enough, unless a setting says otherwise.
const internalFactor = 3

// internalTopic says how a coordinator's topic is to be created.
func (s *Server) internalTopic(name string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name}
	set := func(key, value string) {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	shape := func(partitions, factor int, segmentBytes int64) {
		t.NumPartitions, t.ReplicationFactor = int32(partitions), int16(cmp.Or(factor, min(s.expectedBrokers(), internalFactor)))
		set("cleanup.policy", "compact")
		set("segment.bytes", strconv.FormatInt(segmentBytes, 10))
	}
	if name == meta.OffsetsTopic {
		shape(s.Config.OffsetsTopicPartitions, s.Config.OffsetsTopicReplicationFactor, s.Config.OffsetsTopicSegmentBytes)
		set("compression.type", "producer")
		return t
	}
	settings := s.Config.Transactions
	shape(settings.TopicPartitions, settings.TopicReplicationFactor, settings.TopicSegmentBytes)
	set("compression.type", "uncompressed")
	// A lost record can leave a transaction half committed, or open for ever.
	set("unclean.leader.election.enable", "false")
	if settings.TopicMinISR != 0 || t.ReplicationFactor >= internalFactor {
		set("min.insync.replicas", strconv.Itoa(cmp.Or(settings.TopicMinISR, internalFactor-1)))
	}
	return t
}

func (s *Server) expectedBrokers() int {
	brokers := len(s.Replicas.View().Image.Brokers)
	if s.Config.IsController {
		// Where the controllers are brokers too, more brokers are on their way.
		brokers = max(brokers, len(s.Config.Voters), len(s.Config.BootstrapControllers))
	}
	return brokers
}
