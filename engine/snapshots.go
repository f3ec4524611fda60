package engine

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/kbench/kbench/engine/internal/checkpoint"
	"github.com/kbench/kbench/engine/internal/producers"
	"github.com/kbench/kbench/engine/internal/segment"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/engine/vfs"
)

// A snapshot is the producers' state as of an offset.
//
// The log keeps one at the base of each segment, so that a producer outlives the
// deletion of its batches wherever the log is cut later. It also keeps the
// newest two, so that opening and a typical truncation have little to replay.
type snapshot struct {
	checkpoint.Snapshot
	unsaved []byte // the contents, until a checkpoint has saved them
	written bool   // guarded by the folder's mutex
}

func (s *snapshot) name() segment.Name {
	return segment.Name{Base: s.Offset, Extension: segment.SnapshotExtension}
}

// takeSnapshot makes sure that there is a snapshot as of End.
func (l *Log) takeSnapshot() {
	if n := len(l.snapshots); n > 0 && l.snapshots[n-1].Offset == l.End() {
		return
	}
	s := &snapshot{Snapshot: checkpoint.Snapshot{Offset: l.End(), Empty: l.producers.Len() == 0}}
	if !s.Empty {
		s.unsaved = l.producers.Snapshot()
	}
	l.snapshots = append(l.snapshots, s)
}

// dropSnapshots leaves the files of the unwanted ones to the next checkpoint.
func (l *Log) dropSnapshots(unwanted func(record.Offset) bool) {
	l.snapshots = slices.DeleteFunc(l.snapshots, func(s *snapshot) bool {
		drop := unwanted(s.Offset)
		if drop && !s.Empty {
			l.mark.litter = append(l.mark.litter, s.name())
		}
		return drop
	})
}

func (l *Log) pruneSnapshots() {
	recent := l.snapshots[max(len(l.snapshots)-2, 0)].Offset
	l.dropSnapshots(func(offset record.Offset) bool {
		_, atBase := slices.BinarySearchFunc(l.segments, offset, func(s *segment.Segment, offset record.Offset) int {
			return int(min(max(s.Base-offset, -1), 1))
		})
		return !atBase && (offset < recent || offset < l.segments[0].Base)
	})
}

// loadSnapshot returns the newest sound snapshot not after offset, or else the
// empty state at the base of the log.
func (l *Log) loadSnapshot(offset record.Offset) (producers.Table, record.Offset, error) {
	for _, s := range slices.Backward(slices.Clone(l.snapshots)) {
		if s.Offset > offset || s.Offset < l.segments[0].Base {
			continue
		}
		if s.Empty {
			return producers.Table{}, s.Offset, nil
		}
		data := s.unsaved
		if data == nil {
			var err error
			data, err = vfs.ReadFile(l.folder.fs, l.folder.path(s.name().String()))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return producers.Table{}, 0, err
			}
		}
		if table, err := producers.Restore(data); err == nil {
			return table, s.Offset, nil
		}
		l.dropSnapshots(func(offset record.Offset) bool { return offset == s.Offset })
		l.mark.wanted = true
	}
	return producers.Table{}, l.segments[0].Base, nil
}

// producersAt returns the producers' state as of a batch boundary, by replaying
// from the newest snapshot not after from. If onAbort is set, it is told of each
// aborted transaction on the way.
func (l *Log) producersAt(from, end record.Offset, nowMs int64, onAbort func(*segment.Segment, producers.Transaction)) (producers.Table, error) {
	table, from, err := l.loadSnapshot(from)
	if err != nil {
		return table, err
	}
	for _, s := range l.segmentsFrom(from) {
		if max(s.Base, from) >= end || s.Size == 0 {
			continue
		}
		err := replay(s, from, end, func(b record.Batch) {
			if transaction, aborted := table.Apply(b, nowMs); aborted && onAbort != nil {
				onAbort(s, transaction)
			}
		})
		if err != nil {
			return table, err
		}
	}
	return table, nil
}

// replay visits the batches in [from, end): markers whole, others by header.
func replay(s *segment.Segment, from, end record.Offset, visit func(record.Batch)) error {
	h, err := acquire(s.Files)
	if err != nil {
		return err
	}
	defer h.Release()
	view := s.View()
	at, err := view.Seek(h.File, from)
	if err != nil {
		return err
	}
	scanner := view.Scan(h.File, at, segment.Headers)
	defer scanner.Close()
	for scanner.After().Offset < end && scanner.Next() && scanner.After().Offset <= end {
		b := scanner.Header()
		if b.Control() {
			if b, err = scanner.Batch(); err != nil {
				return err
			}
		}
		visit(b)
	}
	return scanner.Err()
}
