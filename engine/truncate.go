package engine

import (
	"fmt"
	"slices"

	"github.com/kbench/kbench/engine/internal/producers"
	"github.com/kbench/kbench/engine/internal/segment"
	"github.com/kbench/kbench/engine/record"
)

// TruncateTo removes every batch that ends after end. The log then ends where
// its last batch does, or at Start; an end below Start is Reset(end). The change
// is atomic, and durable on return.
//
// The caller must first reset the connections that may hold Ranges past end.
func (l *Log) TruncateTo(nowMs int64, end record.Offset) error {
	if l.err != nil || end >= l.End() {
		return l.err
	}
	if end < l.start {
		return l.Reset(end)
	}
	kept, at, err := l.boundaryBefore(end)
	if err != nil {
		return err
	}
	table, err := l.producersAt(at.Offset, at.Offset, nowMs, nil)
	if err != nil {
		return err
	}
	table.Settling = slices.DeleteFunc(l.producers.Settling, func(t producers.Transaction) bool { return t.Marker >= at.Offset })
	l.producers = table
	l.epochs = l.epochs.Before(at.Offset)
	l.dropSnapshots(func(offset record.Offset) bool { return offset > at.Offset })
	return l.cut(kept, at, max(at.Offset, l.start))
}

// Reset empties the log, forgets its epochs and producers, and has it go on from
// start. The change is atomic, and durable on return.
func (l *Log) Reset(start record.Offset) error {
	if l.err != nil {
		return l.err
	}
	if start < 0 {
		return fmt.Errorf("%w: a log cannot start at %d", ErrOffsetOutOfRange, start)
	}
	l.start, l.epochs, l.producers = start, nil, producers.Table{}
	l.dropSnapshots(func(record.Offset) bool { return true })
	return l.cut(0, segment.Boundary{}, start)
}

// boundaryBefore finds the last batch that ends at or below end. It returns how
// many segments reach up to it, and the boundary after it.
func (l *Log) boundaryBefore(end record.Offset) (kept int, at segment.Boundary, err error) {
	for i, s := range slices.Backward(l.segments) {
		if s.Base >= end || s.Size == 0 {
			continue
		}
		h, err := acquire(s.Files)
		if err != nil {
			return 0, at, err
		}
		view := s.View()
		at, err = view.Seek(h.File, end)
		h.Release()
		if at.Pos > 0 || err != nil {
			return i + 1, at, err
		}
	}
	return 0, l.segments[0].First(), nil
}

// cut keeps so many segments, the last of them up to a boundary, and starts a
// new one at end. It never appends to a shortened file again, because bytes that
// were handed to sendfile would change under a reader.
//
// A first checkpoint commits the cut before any file is touched, and tells
// recovery to finish it. A second one lifts that order before any append.
func (l *Log) cut(kept int, at segment.Boundary, end record.Offset) error {
	l.folder.cancelJobs()
	dropped := slices.Clone(l.segments[kept:])
	l.segments = l.segments[:kept:kept]
	l.mark.doomed = append(l.mark.doomed, dropped...)
	var err error
	if kept > 0 && at.Pos < l.active().Size {
		err = l.active().Shorten(at, l.cfg.IndexIntervalBytes)
	}
	l.startSegment(end)
	l.sync.forget(dropped, end)
	l.compaction.CleanEnd = min(l.compaction.CleanEnd, end)
	l.cleaner.wanted = false

	if err == nil {
		err = l.checkpointNow(true)
	}
	if err == nil && kept > 0 {
		last := l.segments[kept-1]
		last.Seal() // not sooner: its entry overwrites one of the old checkpoint's
		if err = last.Truncate(last.Size); err == nil {
			err = last.Sync()
		}
	}
	if err == nil {
		err = l.checkpointNow(false)
	}
	if err != nil {
		return l.fail(err)
	}
	return nil
}
