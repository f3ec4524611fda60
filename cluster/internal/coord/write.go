package coord

import (
	"fmt"

	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/net/wire"
)

// recordOverhead bounds what a record takes beyond its key and value: four
// varints, and a byte each for attributes, time delta and header count.
const recordOverhead = 4*5 + 3

// A Record sets a key, or deletes it if Value is nil.
type Record struct{ Key, Value []byte }

// A writeQueue holds the batches that have not committed, oldest first.
//
// Only the first is ever with the Host. Effects may run in any order, so two in
// flight could reach the log swapped, or the second without the first. What is
// written meanwhile gathers in the last batch, so a busy shard pays one round of
// replication for many requests.
type writeQueue struct {
	batches []*pendingBatch
}

type pendingBatch struct {
	records     record.Builder
	timestampMs int64
	sent        bool
	replies     []func(wire.Code)
}

// Write adds records to the log, all in one batch, so that they commit together
// or not at all. If they cannot fit in a batch it writes nothing and returns
// false. A machine therefore writes first and changes its state afterwards.
func (s *Shard) Write(records ...Record) bool {
	if s.refusal != wire.None {
		panic(fmt.Sprintf("coord: partition %d: a write from a machine that is not running", s.partition))
	}
	if len(records) == 0 {
		return true
	}
	size, limit := 0, s.maxBatchBytes()
	for _, r := range records {
		size += recordOverhead + len(r.Key) + len(r.Value)
	}
	if record.HeaderSize+size > limit {
		return false
	}
	batch := s.writes.last()
	if batch == nil || batch.sent || batch.records.Size()+size > limit {
		batch = &pendingBatch{timestampMs: s.env.WallMs()}
		batch.records.Reset(make([]byte, 0, record.HeaderSize+size))
		s.writes.batches = append(s.writes.batches, batch)
	}
	for _, r := range records {
		batch.records.Append(batch.timestampMs, r.Key, r.Value, nil)
	}
	return true
}

// Reply calls reply, with no lock held, once all that the shard has written so
// far is committed. With any code but None, what the step saw and did may or
// may not last, and the reply must reveal none of it.
func (s *Shard) Reply(reply func(wire.Code)) {
	if batch := s.writes.last(); batch != nil {
		batch.replies = append(batch.replies, reply)
		return
	}
	code := s.refusal
	s.Effect(func() { reply(code) })
}

func (q *writeQueue) last() *pendingBatch {
	if len(q.batches) == 0 {
		return nil
	}
	return q.batches[len(q.batches)-1]
}

func (s *Shard) sendNextBatch() {
	if len(s.writes.batches) == 0 || s.writes.batches[0].sent {
		return
	}
	pending, incarnation, epoch := s.writes.batches[0], s.incarnation, s.epoch
	pending.sent = true
	s.Effect(func() {
		batch, err := pending.records.Finish(record.None, record.NoProducer)
		if err != nil {
			panic(fmt.Sprintf("coord: partition %d: %v", s.partition, err))
		}
		s.host.Append(s.partition, epoch, batch, func(_ record.Offset, code wire.Code) {
			s.resume(incarnation, func() { s.onAppended(code) })
		})
	})
}

func (s *Shard) onAppended(code wire.Code) {
	if code != wire.None {
		s.log().Warn("the coordinator could not write, and reloads its state", "error", code)
		s.unload(refusalFor(code))
		s.retryLater(s.startLoad)
		return
	}
	s.load.backoff = 0
	s.answer(s.writes.batches[0])
	s.writes.batches[0] = nil
	s.writes.batches = s.writes.batches[1:]
}

func (s *Shard) failWrites() {
	for _, batch := range s.writes.batches {
		s.answer(batch)
	}
	s.writes.batches = nil
}

func (s *Shard) answer(batch *pendingBatch) {
	code := s.refusal
	for _, reply := range batch.replies {
		s.Effect(func() { reply(code) })
	}
}
