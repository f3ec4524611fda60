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
// partitions may have gone to another member. The producer calls decided if it
// learns the outcome.
func (c *Consumer) TransactionalCommit(offsets map[link.TopicPartition]Position) (
	req *kmsg.TxnOffsetCommitRequest, decided func(committed bool), err error) {
	c.cluster.Lock()
	defer c.cluster.Unlock()
	if offsets == nil {
		offsets = c.positions()
	}
	parts := slices.SortedFunc(maps.Keys(offsets), link.TopicPartition.Compare)
	if err := c.mayCommit(parts, offsets); err != nil {
		return nil, nil, err
	}
	if c.AutoCommit {
		return nil, nil, errors.New("the consumer would also commit outside the transaction: turn enable.auto.commit off")
	}
	req = kmsg.NewPtrTxnOffsetCommitRequest()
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
	stored := c.originsFor(offsets)
	c.commits.undecided = append(c.commits.undecided, req)
	return req, func(committed bool) {
		c.cluster.Lock()
		defer c.cluster.Unlock()
		c.commits.undecided = slices.DeleteFunc(c.commits.undecided, func(r *kmsg.TxnOffsetCommitRequest) bool { return r == req })
		if committed {
			stored()
		}
	}, nil
}

// originsFor returns the function to call, with the lock held, once the offsets
// are the group's.
func (c *Consumer) originsFor(offsets map[link.TopicPartition]Position) (stored func()) {
	origins := make(map[*cursor]Position, len(offsets))
	for tp, at := range offsets {
		if cur := c.byName[tp]; cur != nil {
			origins[cur] = at
		}
	}
	return func() {
		for cur, at := range origins {
			cur.origin, cur.hasOrigin = at, true
		}
	}
}

// Rewind moves every partition back to what this consumer last committed, or else
// to where reading began.
//
// It does not ask the coordinator, because in Kafka a deposed one answers with
// older offsets while its successor still takes this generation's commits. Where a
// transaction's outcome is unknown it has to ask, and so first joins anew, which a
// deposed coordinator cannot complete.
func (c *Consumer) Rewind() error {
	return c.change(func() error {
		unknown := len(c.commits.undecided) > 0
		c.commits.undecided = nil
		for _, cur := range c.cursors {
			if unknown {
				c.moveTo(cur, fromCommit, link.NoEpoch)
			} else if cur.hasOrigin {
				c.moveTo(cur, cur.origin.Offset, cur.origin.LeaderEpoch)
			}
		}
		c.problems = slices.DeleteFunc(c.problems, func(p problem) bool { return p.cursor != nil && p.truncation == nil })
		if unknown && c.member.active() {
			if c.coordinator.Ready() {
				c.leave("a transaction's outcome is unknown", func() {})
			}
			c.lose(errors.New("a transaction's outcome is unknown"), true)
		}
		return nil
	})
}
