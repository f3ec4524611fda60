package group

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/coord"
)

// The records of the offsets topic are Kafka's. A key begins with its type and
// a value with its version.
const (
	oldOffsetKeyType = 0
	offsetKeyType    = 1
	groupKeyType     = 2

	groupValueVersion          = 3
	offsetValueVersion         = 4
	expiringOffsetValueVersion = 1 // the only one with an expiry time
	newestValueVersion         = 4
)

// idleRecord deletes an offset that nobody can commit, and so changes nothing.
var idleRecord = coord.Record{Key: offsetKey("", topicPartition{partition: -1})}

func offsetKey(groupID string, tp topicPartition) []byte {
	key := kmsg.OffsetCommitKey{Version: offsetKeyType, Group: groupID, Topic: tp.topic, Partition: tp.partition}
	return key.AppendTo(make([]byte, 0, 10+len(groupID)+len(tp.topic)))
}

func offsetValue(c committed) []byte {
	value := kmsg.OffsetCommitValue{
		Version: offsetValueVersion, Offset: c.offset, LeaderEpoch: c.leaderEpoch, Metadata: c.metadata,
		CommitTimestamp: c.commitMs, ExpireTimestamp: c.expireMs, TopicID: c.topicID,
	}
	if c.expireMs != noExpiry {
		value.Version = expiringOffsetValueVersion
	}
	return value.AppendTo(make([]byte, 0, 48+len(c.metadata)))
}

func groupKey(groupID string) []byte {
	key := kmsg.GroupMetadataKey{Version: groupKeyType, Group: groupID}
	return key.AppendTo(nil)
}

// snapshot returns the record of a stable or empty group.
func (g *group) snapshot() *kmsg.GroupMetadataValue {
	value := &kmsg.GroupMetadataValue{
		Version: groupValueVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.stateSinceMs,
	}
	if g.state == stable {
		value.Protocol, value.Leader = new(g.protocol), new(g.leader.id)
	}
	for _, m := range g.members.all {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(g.protocol), Assignment: m.assignment,
		})
	}
	return value
}

// store writes the group's record, and reports whether it fitted.
func (g *group) store(value *kmsg.GroupMetadataValue) bool {
	encoded := value.AppendTo(nil) // nil, which would delete the group, if it cannot be encoded
	if encoded == nil || !g.shard.Write(coord.Record{Key: groupKey(g.id), Value: encoded}) {
		g.log().Error("the group does not fit in one batch; raise max.message.bytes of "+OffsetsTopic,
			"bytes", len(encoded), "limit", g.shard.MaxBatchBytes())
		return false
	}
	g.stored = value
	return true
}

func (s *shard) Replay(key, value []byte) error { return s.replay(key, value, (*group).setOffset) }

// replay skips other types of key: they are those of Kafka's other group
// protocols, which hold no offsets.
func (s *shard) replay(key, value []byte, set func(*group, topicPartition, committed)) error {
	if len(key) < 2 || value != nil && len(value) < 2 {
		return errors.New("its key or value is too short")
	}
	keyType := binary.BigEndian.Uint16(key)
	if keyType > groupKeyType {
		return nil
	}
	if value != nil && binary.BigEndian.Uint16(value) > newestValueVersion {
		return fmt.Errorf("its value has version %d, which is newer than this version of kbench", binary.BigEndian.Uint16(value))
	}
	if keyType == oldOffsetKeyType || keyType == offsetKeyType {
		return s.replayOffset(key, value, set)
	}
	return s.replayGroup(key, value)
}

func (s *shard) replayOffset(key, value []byte, set func(*group, topicPartition, committed)) error {
	var k kmsg.OffsetCommitKey
	if err := k.ReadFrom(key); err != nil {
		return fmt.Errorf("an offset's key: %w", err)
	}
	g, tp := s.open(k.Group), topicPartition{k.Topic, k.Partition}
	if value == nil {
		g.unsetOffset(tp)
		return nil
	}
	var v kmsg.OffsetCommitValue
	if err := v.ReadFrom(value); err != nil {
		return fmt.Errorf("an offset of group %q: %w", k.Group, err)
	}
	set(g, tp, committed{
		offset: v.Offset, leaderEpoch: v.LeaderEpoch, metadata: v.Metadata,
		commitMs: v.CommitTimestamp, expireMs: v.ExpireTimestamp, topicID: v.TopicID,
	})
	return nil
}

func (s *shard) replayGroup(key, value []byte) error {
	var k kmsg.GroupMetadataKey
	if err := k.ReadFrom(key); err != nil {
		return fmt.Errorf("a group's key: %w", err)
	}
	g := s.open(k.Group)
	g.stored = nil
	if value == nil {
		return nil
	}
	g.stored = new(kmsg.GroupMetadataValue)
	if err := g.stored.ReadFrom(bytes.Clone(value)); err != nil {
		return fmt.Errorf("group %q: %w", k.Group, err)
	}
	if len(g.stored.Members) > 0 && g.stored.Protocol == nil {
		return fmt.Errorf("group %q has members but no protocol", k.Group)
	}
	return nil
}

// restore builds a loaded group from its last record.
func (g *group) restore() {
	v := g.stored
	if v == nil {
		if !g.hasOffsets() {
			delete(g.shard.groups, g.id)
		}
		return
	}
	g.protocolType, g.generation, g.stateSinceMs = v.ProtocolType, v.Generation, v.CurrentStateTimestamp
	if len(v.Members) == 0 {
		return
	}
	g.state, g.protocol = stable, *v.Protocol
	for _, stored := range v.Members {
		m := &member{
			id: stored.MemberID, instanceID: stored.InstanceID, clientID: stored.ClientID, clientHost: stored.ClientHost,
			sessionTimeout: millis(stored.SessionTimeoutMillis), rebalanceTimeout: millis(stored.RebalanceTimeoutMillis),
			assignment: stored.Assignment,
		}
		g.members.add(m)
		g.members.setProtocols(m, []protocol{{Name: g.protocol, Metadata: stored.Subscription}})
		g.renewSession(m)
		if g.leader == nil || v.Leader != nil && *v.Leader == m.id {
			g.leader = m
		}
	}
	if len(g.members.all) > g.shard.Settings.MaxSize {
		g.rebalance(cause{why: "the group is larger than group.max.size"})
	}
}
