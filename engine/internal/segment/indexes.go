package segment

import (
	"encoding/binary"

	"github.com/kbench/kbench/engine/internal/index"
	"github.com/kbench/kbench/engine/record"
)

// An offset entry is a batch's last offset, less the segment's base, and its
// position. A time entry is the largest timestamp so far and the last offset,
// less the base, of the first batch that has it.
const (
	offsetEntryBytes = 4 + 4
	timeEntryBytes   = 8 + 4
)

var order = binary.BigEndian

func (s *Summary) offsetEntry(entry []byte) (last record.Offset, pos int64) {
	return s.Base + record.Offset(order.Uint32(entry)), int64(order.Uint32(entry[4:]))
}

func (s *Summary) timeEntry(entry []byte) (timestampMs int64, last record.Offset) {
	return int64(order.Uint64(entry)), s.Base + record.Offset(order.Uint32(entry[8:]))
}

// noteTime ignores a batch that compaction emptied: no record has its timestamp.
func (s *Summary) noteTime(b record.Batch) {
	if b.MaxTimestamp() > s.MaxTimestampMs && b.Count() > 0 {
		s.MaxTimestampMs, s.MaxTimestampOffset = b.MaxTimestamp(), b.EndOffset()-1
	}
}

func (s *Segment) indexBatch(b record.Batch, pos int64, intervalBytes int) {
	s.noteTime(b)
	delta := b.EndOffset() - 1 - s.Base
	if pos-s.IndexedPos <= int64(intervalBytes) || delta > MaxSpan || pos > MaxSpan {
		return
	}
	var entry [offsetEntryBytes]byte
	order.PutUint32(entry[:], uint32(delta))
	order.PutUint32(entry[4:], uint32(pos))
	s.offsets.Append(entry[:])
	s.OffsetEntries++
	s.IndexedPos = pos
	s.indexTime()
}

func (s *Segment) indexTime() {
	delta := s.MaxTimestampOffset - s.Base
	if s.MaxTimestampMs <= s.IndexedTimestampMs || delta > MaxSpan {
		return
	}
	var entry [timeEntryBytes]byte
	order.PutUint64(entry[:], uint64(s.MaxTimestampMs))
	order.PutUint32(entry[8:], uint32(delta))
	s.times.Append(entry[:])
	s.TimeEntries++
	s.IndexedTimestampMs = s.MaxTimestampMs
}

// Reindex rebuilds the offset and time indexes from the headers of the batches.
// If it fails, they stay as they were.
func (s *Segment) Reindex(intervalBytes int) error {
	h, err := s.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	fresh := Segment{Summary: s.Summary, offsets: s.offsets, times: s.times}
	fresh.offsets.Truncate(0)
	fresh.times.Truncate(0)
	fresh.OffsetEntries, fresh.TimeEntries, fresh.IndexedPos = 0, 0, 0
	fresh.MaxTimestampMs, fresh.MaxTimestampOffset, fresh.IndexedTimestampMs = NoTimestamp, 0, NoTimestamp

	view := s.View()
	scanner := view.Scan(h.File, view.First(), Headers)
	defer scanner.Close()
	for scanner.Next() {
		fresh.indexBatch(scanner.Header(), scanner.Before().Pos, intervalBytes)
	}
	if err := scanner.Err(); err != nil {
		return err
	}
	fresh.indexTime()
	s.Summary, s.offsets, s.times = fresh.Summary, fresh.offsets, fresh.times
	s.suspect.Store(false)
	return nil
}

// shortenIndexes brings the indexes and the largest timestamp in line with a
// reduced End and Size.
func (s *Segment) shortenIndexes() error {
	count, entry, err := s.offsets.Search(func(entry []byte) bool {
		last, _ := s.offsetEntry(entry)
		return last < s.End
	})
	if err != nil {
		return err
	}
	s.offsets.Truncate(count)
	s.OffsetEntries, s.IndexedPos = uint32(count), 0
	if count > 0 {
		_, s.IndexedPos = s.offsetEntry(entry)
	}

	count, entry, err = s.times.Search(func(entry []byte) bool {
		_, last := s.timeEntry(entry)
		return last < s.End
	})
	if err != nil {
		return err
	}
	s.times.Truncate(count)
	s.TimeEntries, s.IndexedTimestampMs = uint32(count), NoTimestamp
	if count > 0 {
		s.IndexedTimestampMs, _ = s.timeEntry(entry)
	}
	if s.MaxTimestampOffset < s.End {
		return nil
	}

	h, err := s.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	view := s.View()
	scanner := view.Scan(h.File, view.seekTime(h.File, func(int64, record.Offset) bool { return true }), Headers)
	defer scanner.Close()
	s.MaxTimestampMs, s.MaxTimestampOffset = NoTimestamp, 0
	for scanner.Next() {
		s.noteTime(scanner.Header())
	}
	return scanner.Err()
}

// PendingEntries returns how many offset entries are only in memory.
func (s *Segment) PendingEntries() int { return s.offsets.Pending() }

// SpillIndexes prepares to move the offset and time entries out of memory.
func (s *Segment) SpillIndexes() []index.Flush {
	return []index.Flush{s.offsets.Flush(false), s.times.Flush(false)}
}

// SyncIndexes appends to flushes what it takes to make the indexes durable.
func (s *Segment) SyncIndexes(flushes []index.Flush) []index.Flush {
	for _, file := range []*index.File{&s.offsets, &s.times, &s.aborts} {
		if file.Unsynced() {
			flushes = append(flushes, file.Flush(true))
		}
	}
	return flushes
}
