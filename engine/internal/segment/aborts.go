package segment

import (
	"errors"
	"hash/crc32"

	"github.com/kbench/kbench/engine/internal/producers"
	"github.com/kbench/kbench/engine/record"
)

// An abort entry is a version, which is zero, and the fields of a Transaction.
// It belongs to the segment that holds the marker.
const abortEntryBytes = 2 + 4*8

var (
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
	errAbortEntry = errors.New("the entry is impossible; the index is rebuilt when the log is next opened")
)

func abortEntry(entry []byte) producers.Transaction {
	field := func(i int) record.Offset { return record.Offset(order.Uint64(entry[2+8*i:])) }
	return producers.Transaction{ProducerID: int64(field(0)), First: field(1), Marker: field(2), Stable: field(3)}
}

// AddAborted indexes a transaction whose abort marker is in this segment.
func (s *Segment) AddAborted(t producers.Transaction) {
	var entry [abortEntryBytes]byte
	for i, field := range [...]record.Offset{record.Offset(t.ProducerID), t.First, t.Marker, t.Stable} {
		order.PutUint64(entry[2+8*i:], uint64(field))
	}
	s.aborts.Append(entry[:])
	s.AbortEntries++
	s.AbortsCRC = crc32.Update(s.AbortsCRC, castagnoli, entry[:])
}

// ClearAborted empties the index of aborted transactions.
func (s *Segment) ClearAborted() {
	if s.AbortEntries > 0 {
		s.aborts.Truncate(0)
		s.AbortEntries, s.AbortsCRC = 0, 0
	}
}

func (s *Segment) shortenAborts() error {
	count, _, err := s.aborts.Search(func(entry []byte) bool { return abortEntry(entry).Marker < s.End })
	if err == nil && count < s.aborts.Len() {
		s.aborts.Truncate(count)
		s.AbortEntries = uint32(count)
		s.AbortsCRC, err = s.checksumAborts()
	}
	return err
}

func (s *Segment) checksumAborts() (crc uint32, err error) {
	cursor := s.aborts.Cursor()
	for i := range s.aborts.Len() {
		entry, err := cursor.Entry(i)
		if err != nil {
			return 0, err
		}
		crc = crc32.Update(crc, castagnoli, entry)
	}
	return crc, nil
}

// Aborted appends the indexed transactions that overlap [from, end). It reports
// done if no later segment can hold another.
func (v *View) Aborted(list []producers.Transaction, from, end record.Offset) (_ []producers.Transaction, done bool, err error) {
	first, _, err := v.aborts.Search(func(entry []byte) bool {
		t := abortEntry(entry)
		return v.possible(t) && t.Marker < from
	})
	if err != nil {
		return nil, false, err
	}
	cursor := v.aborts.Cursor()
	for i := first; i < v.aborts.Len(); i++ {
		entry, err := cursor.Entry(i)
		if err != nil {
			return nil, false, err
		}
		t := abortEntry(entry)
		if !v.possible(t) {
			return nil, false, &CorruptionError{
				Path: v.aborts.Slot.Path(), Position: int64(i) * abortEntryBytes, Offset: from, Cause: errAbortEntry,
			}
		}
		if t.First < end && t.Marker >= from {
			list = append(list, t)
		}
		if t.Stable >= end {
			return list, true, nil
		}
	}
	return list, false, nil
}

func (v *View) possible(t producers.Transaction) bool {
	return 0 <= t.First && t.First < t.Marker && v.Base <= t.Marker && t.Marker < v.End && t.Stable <= t.Marker+1
}
