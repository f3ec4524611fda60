package consumer

import (
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client/internal/link"
)

// TransactionalCommit returns the request by which a producer commits offsets in
// this member's name; nil offsets mean the positions after the latest poll. The
// request names the member's generation, so the group refuses it once the
// partitions may have gone to another member.
func (c *Consumer) TransactionalCommit(offsets map[link.TopicPartition]Position) (*kmsg.TxnOffsetCommitRequest, error) {
	c.cluster.Lock()
	defer c.cluster.Unlock()
	if offsets == nil {
		offsets = c.positions()
	}
	parts := slices.SortedFunc(maps.Keys(offsets), link.TopicPartition.Compare)
	if err := c.mayCommit(parts, offsets); err != nil {
		return nil, err
	}
	if c.AutoCommit {
		return nil, errors.New("the consumer would also commit outside the transaction: turn enable.auto.commit off")
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.Group, req.Generation, req.MemberID = c.GroupID, c.member.generation, c.member.id
	if c.member.phase != outside {
		req.InstanceID = c.instanceID()
	}
	for _, group := range byTopic(parts, partitionTopic) {
		t := kmsg.TxnOffsetCommitRequestTopic{Topic: group[0].Topic}
		for _, tp := range group {
			at, part := offsets[tp], kmsg.NewTxnOffsetCommitRequestTopicPartition()
			part.Partition, part.Offset, part.LeaderEpoch, part.Metadata = tp.Partition, at.Offset, at.LeaderEpoch, &at.Metadata
			t.Partitions = append(t.Partitions, part)
		}
		req.Topics = append(req.Topics, t)
	}
	return req, nil
}

// Rewind moves every partition back to the group's offset, once no transaction
// has that pending. A partition with none goes back to where reading began.
func (c *Consumer) Rewind() error {
	if c.GroupID == "" {
		return ErrNoGroup
	}
	return c.change(func() error {
		for _, cur := range c.cursors {
			c.moveTo(cur, fromCommit, link.NoEpoch)
		}
		c.problems = slices.DeleteFunc(c.problems, func(p problem) bool { return p.cursor != nil && p.truncation == nil })
		return nil
	})
}
