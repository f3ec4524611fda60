package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/wire"
)

// DescribeLogDirs 1-4. A broker has one folder.

func (s *Server) describeLogDirs(c *call, req *kmsg.DescribeLogDirsRequest) {
	view, dir := s.Replicas.View(), kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = s.Folder.Path()
	if total, free, err := s.Folder.Space(); err != nil {
		dir.ErrorCode = int16(wire.KafkaStorageError)
	} else {
		dir.TotalBytes, dir.UsableBytes = total, free
	}
	asked := map[partitionKey]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[partitionKey{topic: t.Topic, index: index}] = true
		}
	}
	for _, t := range view.Image.Topics {
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for index := range int32(len(t.Partitions)) {
			p, code := view.Replica(t, index)
			if code != wire.None || req.Topics != nil && !asked[partitionKey{topic: t.Name, index: index}] {
				continue
			}
			if size, online := p.Size(); online {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: size})
			}
		}
		if len(topic.Partitions) > 0 {
			dir.Topics = append(dir.Topics, topic)
		}
	}
	resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	resp.Dirs = []kmsg.DescribeLogDirsResponseDir{dir}
	c.respond(resp)
}
