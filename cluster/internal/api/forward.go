package api

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/peer"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/wire"
)

// The admin APIs that the controller decides. The reply waits until this broker
// has taken in the outcome, so a client reads here what it has just written.

func (s *Server) forward(c *call) {
	req, ok := c.decode()
	if !ok {
		return
	}
	patience := s.Config.BrokerSessionTimeout
	if r, ok := req.(kmsg.TimeoutRequest); ok {
		patience = min(time.Duration(r.Timeout())*time.Millisecond, time.Minute)
	}
	s.askController(req, s.Env.Now().Add(patience), c.respond)
}

// askController looks for the controller at least once, and until the deadline.
func (s *Server) askController(req kmsg.Request, deadline env.Instant, done func(kmsg.Response)) {
	forward := &peer.Forward{Key: req.Key(), Version: req.GetVersion(), Body: req.AppendTo(nil)}
	s.Controller.Call(&peer.Request{Forward: forward}, func(r *peer.Response) {
		resp := req.ResponseKind()
		switch {
		case r.Code == wire.RequestTimedOut && s.Env.Now() < deadline:
			s.Env.NewTimer(func() { s.askController(req, deadline, done) }).Reset(s.Config.ElectionTimeout / 10)
		case r.Code != wire.None:
			done(refusal(req, r.Code, fmt.Sprintf("no controller decided the request: %v %s", r.Code, r.Message)))
		case resp.ReadFrom(r.Forwarded) != nil:
			done(refusal(req, wire.UnknownServerError, "the controller's answer cannot be read"))
		default:
			s.Member.AwaitIndex(r.Index, func() { done(resp) })
		}
	})
}

// refusal returns a response that fails all of a forwarded request.
func refusal(req kmsg.Request, reason wire.Code, message string) kmsg.Response {
	code, response := int16(reason), req.ResponseKind()
	switch resp := response.(type) {
	case *kmsg.CreateTopicsResponse:
		for _, t := range req.(*kmsg.CreateTopicsRequest).Topics {
			resp.Topics = append(resp.Topics, kmsg.CreateTopicsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: &message, NumPartitions: -1, ReplicationFactor: -1})
		}
	case *kmsg.DeleteTopicsResponse:
		for _, name := range req.(*kmsg.DeleteTopicsRequest).TopicNames {
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: &name, ErrorCode: code, ErrorMessage: &message})
		}
		for _, t := range req.(*kmsg.DeleteTopicsRequest).Topics {
			resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: code, ErrorMessage: &message})
		}
	case *kmsg.CreatePartitionsResponse:
		for _, t := range req.(*kmsg.CreatePartitionsRequest).Topics {
			resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: code, ErrorMessage: &message})
		}
	case *kmsg.AlterConfigsResponse:
		for _, r := range req.(*kmsg.AlterConfigsRequest).Resources {
			resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: &message})
		}
	case *kmsg.IncrementalAlterConfigsResponse:
		for _, r := range req.(*kmsg.IncrementalAlterConfigsRequest).Resources {
			resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: code, ErrorMessage: &message})
		}
	case *kmsg.ElectLeadersResponse:
		resp.ErrorCode = code
		for _, t := range req.(*kmsg.ElectLeadersRequest).Topics { // version 0 has no code of its own
			topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: code, ErrorMessage: &message})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	case *kmsg.AlterPartitionAssignmentsResponse:
		resp.ErrorCode, resp.ErrorMessage = code, &message
	case *kmsg.ListPartitionReassignmentsResponse:
		resp.ErrorCode, resp.ErrorMessage = code, &message
	case *kmsg.DescribeQuorumResponse:
		resp.ErrorCode, resp.ErrorMessage = code, &message
	case *kmsg.UnregisterBrokerResponse:
		resp.ErrorCode, resp.ErrorMessage = code, &message
	}
	return response
}
