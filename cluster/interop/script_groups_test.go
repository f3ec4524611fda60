package interop

import (
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

func findCoordinators(c *conversation) {
	find := func(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
	}
	eventually(c.t, func() error {
		c.prepare(find(0, "any"))
		return codeError(c.prepare(unknownTopic.Committed("any", 0)).(*kmsg.OffsetFetchResponse).Groups[0].ErrorCode)
	})
	c.ask("of groups", find(0, "billing", "shipping"))
	c.ask("of an empty name", find(0, ""))
	if c.highest {
		c.ask("of an unknown kind", find(9, "billing"))
	}
	offsets := wiretest.Topic{Name: "__consumer_offsets"}
	c.ask("the offsets topic", offsets.Metadata(false))
	c.ask("the offsets topic", offsets.DescribeConfigs("cleanup.policy", "segment.bytes", "compression.type"))
	c.ask("the offsets topic", offsets.DeleteRecords(0, 0))
	c.askAt(12, "the offsets topic", offsets.Produce(0, batch("a").Bytes()))
}

// join joins a group whose other members need not rejoin, and returns the
// member's id. Its alias must be known before the answer is kept.
func (c *conversation) join(what, alias string, req *kmsg.JoinGroupRequest) string {
	for {
		resp, err := c.conn.Ask(c.versioned(req))
		joined := resp.(*kmsg.JoinGroupResponse)
		if joined.MemberID != "" {
			c.aliases[joined.MemberID] = "<" + alias + ">"
		}
		c.keep(what, resp, err)
		if joined.ErrorCode == 0 || joined.MemberID == req.MemberID {
			return joined.MemberID
		}
		req.MemberID = joined.MemberID
	}
}

func syncRequest(group, member string, generation int32) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Group: group, MemberID: member, Generation: generation, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: []byte("share")}},
	}
}

func leaveRequest(group, member string) *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: group, MemberID: member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member}}}
}

func joinGroups(c *conversation) {
	topic, group := c.topic("joined", 2), c.name("group")
	refuse := func(what string, change func(*kmsg.JoinGroupRequest)) {
		c.ask(what, wiretest.With(topic.Join(group, ""), change))
	}
	heartbeat := func(what, group, member string, generation int32) {
		c.ask(what, &kmsg.HeartbeatRequest{Group: group, MemberID: member, Generation: generation})
	}
	commit := func(what, member string, generation int32) {
		c.ask(what, wiretest.With(topic.Commit(group, 0, 5, nil), func(r *kmsg.OffsetCommitRequest) { r.MemberID, r.Generation = member, generation }))
	}
	describe := func(what string) {
		c.ask(what, &kmsg.DescribeGroupsRequest{Groups: []string{group}, IncludeAuthorizedOperations: true})
	}
	refuse("an empty group id", func(r *kmsg.JoinGroupRequest) { r.Group = "" })
	refuse("a short session", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 10 })
	refuse("a long session", func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 << 30 })
	refuse("a member of an unknown group", func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" })
	for _, absent := range []string{"", "unknown"} {
		what := "group '" + absent + "'"
		heartbeat(what, absent, "stranger", 1)
		c.ask(what, syncRequest(absent, "stranger", 1))
		c.ask(what, leaveRequest(absent, "stranger"))
		c.ask(what, &kmsg.DescribeGroupsRequest{Groups: []string{absent}})
		c.ask(what, &kmsg.DeleteGroupsRequest{Groups: []string{absent}})
		c.ask(what, offsetDeleteRequest(absent, topic.Name, 0))
		c.ask(what, topic.Committed(absent, 0))
	}

	first := c.join("the first member", "first", topic.Join(group, ""))
	describe("before the assignment")
	heartbeat("before the assignment", group, first, 1)
	commit("before the assignment", first, 1)
	c.ask("a wrong generation", syncRequest(group, first, 7))
	c.ask("a stranger", syncRequest(group, "stranger", 1))
	if c.highest {
		c.ask("another assignor", wiretest.With(syncRequest(group, first, 1), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
	}
	c.ask("the leader", syncRequest(group, first, 1))
	c.ask("the leader", syncRequest(group, first, 1))
	describe("stable")
	c.ask("all", kmsg.NewPtrListGroupsRequest())
	c.ask("stable classic ones", &kmsg.ListGroupsRequest{StatesFilter: []string{"stable"}, TypesFilter: []string{"Classic"}})
	c.ask("of another type", &kmsg.ListGroupsRequest{TypesFilter: []string{"consumer"}})
	heartbeat("stable", group, first, 1)
	heartbeat("a wrong generation", group, first, 7)
	heartbeat("a stranger", group, "stranger", 1)
	commit("a member", first, 1)
	commit("a wrong generation", first, 7)
	commit("a stranger", "stranger", 1)
	commit("an outsider", "", -1)
	refuse("a stranger", func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" })
	refuse("another protocol type", func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" })
	refuse("another assignor", func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "sticky" })
	refuse("no assignor", func(r *kmsg.JoinGroupRequest) { r.Protocols = nil })
	c.ask("a group with members", &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	c.ask("a subscribed topic", offsetDeleteRequest(group, topic.Name, 0))

	newcomer, secondJoin := c.dial(), topic.Join(group, "")
	if c.highest {
		secondJoin.MemberID = c.prepare(secondJoin).(*kmsg.JoinGroupResponse).MemberID
	}
	check(c.t, newcomer.Send(c.versioned(secondJoin)))
	eventually(c.t, func() error { return c.awaitSecondMember(group, first) })
	describe("in a rebalance")
	heartbeat("in a rebalance", group, first, 1)
	commit("in a rebalance", first, 1)
	c.ask("in a rebalance", syncRequest(group, first, 1))
	c.ask("the leader rejoins", topic.Join(group, first))
	joined := secondJoin.ResponseKind().(*kmsg.JoinGroupResponse)
	c.keep("the second member", joined, newcomer.Receive(joined))
	c.ask("the leader of two", syncRequest(group, first, 2))
	c.ask("a member with no share", syncRequest(group, joined.MemberID, 2))

	c.ask("a stranger", leaveRequest(group, "stranger"))
	c.ask("a member", leaveRequest(group, joined.MemberID))
	heartbeat("after a member left", group, first, 2)
	c.ask("the last member", leaveRequest(group, first))
	describe("empty")
	c.ask("an empty group", &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	describe("deleted")
	c.ask("of a deleted group", topic.Committed(group, 0))
}

func (c *conversation) awaitSecondMember(group, first string) error {
	for _, m := range c.prepare(&kmsg.DescribeGroupsRequest{Groups: []string{group}}).(*kmsg.DescribeGroupsResponse).Groups[0].Members {
		if m.MemberID != first {
			c.aliases[m.MemberID] = "<second>"
			return nil
		}
	}
	return errors.New("the second member has not joined")
}

func joinStatically(c *conversation) {
	if !c.highest {
		return
	}
	topic, group, instance := c.topic("static", 1), c.name("static"), new("host-a")
	join := func(member string) *kmsg.JoinGroupRequest {
		return wiretest.With(topic.Join(group, member), func(r *kmsg.JoinGroupRequest) { r.InstanceID = instance })
	}
	sync := func(member string) *kmsg.SyncGroupRequest {
		return wiretest.With(syncRequest(group, member, 1), func(r *kmsg.SyncGroupRequest) { r.InstanceID = instance })
	}
	old := c.join("a static member", "old", join(""))
	c.ask("a static member", sync(old))
	c.ask("a restarted member", sync(c.join("a restarted member", "new", join(""))))
	c.ask("a fenced member", &kmsg.HeartbeatRequest{Group: group, MemberID: old, InstanceID: instance, Generation: 1})
	c.ask("a fenced member", join(old))
	c.ask("a fenced member", sync(old))
	c.ask("a static member", &kmsg.DescribeGroupsRequest{Groups: []string{group}})
	c.ask("by instance", &kmsg.LeaveGroupRequest{Group: group, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: instance}, {MemberID: "stranger", InstanceID: new("host-b")}}})
}

func offsetDeleteRequest(group, topic string, partition int32) *kmsg.OffsetDeleteRequest {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
	}}
}

func commitOffsets(c *conversation) {
	topic, group := c.topic("committed", 4), c.name("simple")
	c.ask("a generation of an unknown group", wiretest.With(topic.Commit(group, 0, 5, nil), func(r *kmsg.OffsetCommitRequest) { r.MemberID, r.Generation = "stranger", 3 }))
	c.ask("with metadata", topic.Commit(group, 0, 5, new("naïve ☃")))
	c.ask("null metadata", topic.Commit(group, 1, -7, nil))
	c.ask("with an epoch", wiretest.With(topic.Commit(group, 2, 5, nil), func(r *kmsg.OffsetCommitRequest) { r.Topics[0].Partitions[0].LeaderEpoch = 3 }))
	c.ask("too much metadata", topic.Commit(group, 3, 5, new(strings.Repeat("m", 4097))))
	c.ask("an unknown partition", topic.Commit(group, 4, 5, nil))
	c.ask("an unknown topic", unknownTopic.Commit(group, 0, 5, nil))
	c.ask("some", topic.Committed(group, 0, 1, 2, 3, 4))
	c.ask("an unknown topic", unknownTopic.Committed(group, 0))
	c.ask("a partition twice", topic.Committed(group, 0, 0))
	c.ask("an offset", offsetDeleteRequest(group, topic.Name, 1))
	c.ask("an unknown partition", offsetDeleteRequest(group, topic.Name, 4))
	c.ask("an unknown topic", offsetDeleteRequest(group, unknownTopic.Name, 0))
	all := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}, RequireStable: true}
	c.askAt(2, "all", all)
	c.askAt(9, "all", all)
	c.ask("a group that only commits", &kmsg.DescribeGroupsRequest{Groups: []string{group}})
	c.prepare(topic.Delete())
	c.settle()
	c.ask("of a deleted topic", topic.Committed(group, 0))
}
