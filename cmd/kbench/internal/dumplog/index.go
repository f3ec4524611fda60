package dumplog

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

	"github.com/kbench/kbench/engine/record"
)

// An entry of an offset index has a position; one of a time index, a timestamp.
type entry struct {
	offset      record.Offset
	position    int64
	timestampMs int64
}

// An index is a .index or .timeindex file, and the progress of checking it
// against its log.
type index struct {
	path    string
	byTime  bool
	entries []entry

	matched int     // entries found in the log so far
	damage  *damage // the first fault; what follows one says little
}

func (x *index) entrySize() int {
	if x.byTime {
		return 12
	}
	return 8
}

// readIndex reads an index and checks what can be checked without the log.
func readIndex(path string) (*index, error) {
	base, err := baseOffsetOf(path)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	x := &index{path: path, byTime: filepath.Ext(path) == timeIndexExt}
	size := x.entrySize()
	whole := len(data) / size
	// Kafka fills the indexes of an open segment to their full size with zeros.
	used := min(whole, (len(bytes.TrimRight(data, "\x00"))+size-1)/size)
	for raw := range slices.Chunk(data[:used*size], size) {
		x.add(base, raw)
	}
	if len(data)%size != 0 {
		x.fail(whole, "the file ends inside an entry of %d bytes", size)
	}
	return x, nil
}

func (x *index) add(base record.Offset, raw []byte) {
	var e entry
	if x.byTime {
		e.timestampMs, raw = int64(binary.BigEndian.Uint64(raw)), raw[8:]
	} else {
		e.position = int64(int32(binary.BigEndian.Uint32(raw[4:])))
	}
	e.offset = base + record.Offset(int32(binary.BigEndian.Uint32(raw)))
	n := len(x.entries)
	if e.offset < base || e.position < 0 {
		x.fail(n, "an entry lies before the start of its segment")
	} else if n > 0 {
		last := x.entries[n-1]
		if e.offset < last.offset || e.timestampMs < last.timestampMs || !x.byTime && e.position <= last.position {
			x.fail(n, "the entry for offset %d is out of order", e.offset)
		}
	}
	x.entries = append(x.entries, e)
}

func (x *index) fail(entry int, format string, args ...any) {
	if x.damage == nil {
		x.damage = damaged(x.path, int64(entry*x.entrySize()), format, args...)
	}
}

// match checks the entries that point at or before a batch. It is called with
// each batch of the log in turn.
func (x *index) match(position int64, b record.Batch) {
	for ; x.matched < len(x.entries); x.matched++ {
		e := x.entries[x.matched]
		switch {
		case x.byTime && e.offset >= b.EndOffset(), !x.byTime && e.position > position:
			return
		case x.byTime && e.timestampMs != b.MaxTimestamp():
			x.fail(x.matched, "offset %d has timestamp %d in the index and %d in the log", e.offset, e.timestampMs, b.MaxTimestamp())
		case !x.byTime && e.position < position:
			x.fail(x.matched, "no batch starts at position %d, given for offset %d", e.position, e.offset)
		// A follower may index a run of batches by its first position and last
		// offset. Only an offset before the batch would make a reader skip records.
		case !x.byTime && e.offset < b.BaseOffset():
			x.fail(x.matched, "offset %d is indexed at position %d, where the log has offset %d", e.offset, e.position, b.BaseOffset())
		}
	}
}

// finish checks that no entry points past the log's end offset.
func (x *index) finish(end record.Offset) {
	for i, e := range x.entries {
		if i >= x.matched || e.offset >= end {
			x.fail(i, "the entry for offset %d points past the end of the log", e.offset)
			return
		}
	}
}
