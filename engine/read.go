package engine

import (
	"errors"
	"io"
	"io/fs"

	"github.com/kbench/kbench/engine/internal/handles"
	"github.com/kbench/kbench/engine/internal/segment"
	"github.com/kbench/kbench/engine/record"
)

// A Range is whole batches in a file. It is empty if File is nil.
//
// Its bytes outlive retention, compaction and Close. A truncation below End cuts
// them off, even from a sendfile that has already returned.
type Range struct {
	// File has no descriptor if the batches were copied, or are not on a disk.
	File interface {
		io.ReaderAt
		Descriptor() (fd uintptr, ok bool)
	}
	Pos, Len int64
	End      record.Offset // the offset to read next

	// Ref pins File. Release it once, on any goroutine, with or without the lock
	// that guards the log. It is nil in an empty Range.
	Ref interface{ Release() }
}

// Read returns the batches from the one that holds from, or the next if from is
// in a gap. They all end at or below limit, lie in one segment and fit in
// maxBytes; with atLeastOne, the first need not fit. Without it, the Range may
// also be empty because other Ranges hold too many files and too much memory.
//
// Near the end of the log, Read makes no system call. Further back it reads a
// header to find where to stop, and one to find where to begin unless a recent
// read ended there.
func (l *Log) Read(from, limit record.Offset, maxBytes int, atLeastOne bool) (Range, error) {
	if l.closed() {
		return Range{}, ErrClosed
	}
	if from < l.start || from > l.End() {
		return Range{}, ErrOffsetOutOfRange
	}
	if from >= min(limit, l.End()) || maxBytes < record.HeaderSize && !atLeastOne {
		return Range{End: from}, nil
	}
	rest := l.segmentsFrom(from)
	if len(rest) == 0 {
		return Range{End: from}, nil
	}
	s := rest[0]
	h, err := acquire(s.Files)
	if err != nil {
		return Range{}, err
	}
	start, stop, err := s.Read(h.File, from, limit, min(max(int64(maxBytes), 0), s.Size), atLeastOne)
	if s.Suspect() && err == nil {
		err = l.repairIndexes(s)
	}
	if err != nil || stop.Pos <= start.Pos {
		h.Release()
		return Range{End: from}, err
	}
	r := Range{File: h.File, Pos: start.Pos, Len: stop.Pos - start.Pos, End: stop.Offset, Ref: h}
	switch {
	case !h.Surplus:
	case l.store.copiedBytes.Load()+r.Len <= maxCopiedBytes:
		return l.store.copyRange(r)
	case !atLeastOne:
		h.Release()
		return Range{End: from}, nil
	}
	return r, nil
}

func (l *Log) closed() bool { return l.err != nil && errors.Is(l.err, ErrClosed) }

// acquire pins the file of a segment that has batches, so it must exist.
func acquire(files *segment.Files) (*handles.Handle, error) {
	h, err := files.Acquire()
	if err != nil && errors.Is(err, fs.ErrNotExist) {
		return nil, files.Missing()
	}
	return h, err
}

// repairIndexes rebuilds indexes that were found to be wrong. If the fault was in
// the batches instead, this finds it.
func (l *Log) repairIndexes(s *segment.Segment) error {
	if err := s.Reindex(l.cfg.IndexIntervalBytes); err != nil {
		return err
	}
	l.mark.wanted = true
	return nil
}
