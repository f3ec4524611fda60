package api

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) internalTopic(name string) kmsg.CreateTopicsRequestTopic {
	factor := s.Config.OffsetsTopicReplicationFactor
	if factor == 0 {
		// Where the controllers are brokers too, more brokers are on their way.
		brokers := len(s.Replicas.View().Image.Brokers)
		if s.Config.IsController {
			brokers = max(brokers, len(s.Config.Voters), len(s.Config.BootstrapControllers))
		}
		factor = min(brokers, 3)
	}
	return kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: int32(s.Config.OffsetsTopicPartitions), ReplicationFactor: int16(factor),
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "cleanup.policy", Value: new("compact")},
			{Name: "compression.type", Value: new("producer")},
			{Name: "segment.bytes", Value: new(strconv.FormatInt(s.Config.OffsetsTopicSegmentBytes, 10))},
		},
	}
}
