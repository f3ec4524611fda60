package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/group"
	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/net/wire"
)

// FindCoordinator 0-6, for groups. The other group APIs are the coordinator's.

const (
	groupCoordinator       = 0
	batchedKeysFromVersion = 4
)

func (s *Server) findCoordinator(c *call, req *kmsg.FindCoordinatorRequest) {
	answer := func(map[string]wire.Code) {
		resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
		for _, key := range req.CoordinatorKeys {
			resp.Coordinators = append(resp.Coordinators, s.coordinatorOf(req.CoordinatorType, key, c.conn.listener))
		}
		if req.Version < batchedKeysFromVersion {
			found := s.coordinatorOf(req.CoordinatorType, req.CoordinatorKey, c.conn.listener)
			resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = found.ErrorCode, found.ErrorMessage, found.NodeID, found.Host, found.Port
		}
		c.respond(resp)
	}
	if req.CoordinatorType == groupCoordinator && s.Replicas.View().Image.Topic(meta.OffsetsTopic) == nil {
		s.autoCreate([]string{meta.OffsetsTopic}, answer)
	} else {
		answer(nil)
	}
}

func (s *Server) coordinatorOf(kind int8, key, listener string) kmsg.FindCoordinatorResponseCoordinator {
	found := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: int16(wire.CoordinatorNotAvailable)}
	if kind != groupCoordinator {
		found.ErrorCode, found.ErrorMessage = int16(wire.InvalidRequest), new("this broker coordinates consumer groups only, and has no transactions")
		return found
	}
	image := s.Replicas.View().Image
	t := image.Topic(meta.OffsetsTopic)
	if t == nil {
		return found
	}
	if p := t.Partition(group.PartitionFor(key, len(t.Partitions))); p.HasLeader {
		if e, ok := image.Broker(p.Leader).Endpoint(listener); ok {
			found.NodeID, found.Host, found.Port, found.ErrorCode = p.Leader, e.Host, e.Port, 0
		}
	}
	return found
}
