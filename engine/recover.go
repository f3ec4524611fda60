package engine

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/kbench/kbench/engine/internal/checkpoint"
	"github.com/kbench/kbench/engine/internal/segment"
	"github.com/kbench/kbench/engine/record"
)

// recover builds the state from the checkpoint, if any, and the batches past it.
// It deletes nothing until all that is to be kept has been found sound.
func (o *opener) recover(mark *checkpoint.Checkpoint) error {
	foreign := mark == nil && !o.isNew()
	if mark == nil {
		mark = o.markAtBase()
	} else {
		o.folder.established = true
		o.folder.hasCheckpoint.Store(true)
		if err := o.installStaged(mark); err != nil {
			return err
		}
	}
	if err := o.adopt(mark); err != nil {
		return err
	}
	o.recovery.rebuilt = o.mark.wanted
	for _, s := range o.segments[:len(o.segments)-1] {
		o.trimReservation(s)
	}

	torn := mark.Cutting
	if !torn {
		var err error
		if torn, err = o.checkTail(foreign); err != nil {
			return err
		}
	}
	if torn {
		if err := o.doomRest(); err != nil {
			return err
		}
	}
	if err := o.removeLeftovers(); err != nil {
		return err
	}
	switch {
	case torn:
		kept := len(o.segments)
		for kept > 0 && o.segments[kept-1].Size == 0 {
			kept--
		}
		return o.cut(kept, o.segments[max(kept-1, 0)].Last(), o.End())
	case foreign:
		return o.checkpointNow(false)
	}
	return nil
}

// markAtBase stands in for a missing checkpoint: nothing is known to be synced.
func (o *opener) markAtBase() *checkpoint.Checkpoint {
	var base record.Offset
	if len(o.bases) > 0 {
		base = o.bases[0]
	}
	mark := &checkpoint.Checkpoint{Header: checkpoint.Header{Start: base}, Segments: []segment.Summary{segment.EmptySummary(base)}}
	if o.files[segment.Name{Base: base, Extension: segment.SnapshotExtension}] {
		mark.Snapshots = []checkpoint.Snapshot{{Offset: base}}
	}
	return mark
}

// installStaged finishes a compaction that the checkpoint has committed.
func (o *opener) installStaged(mark *checkpoint.Checkpoint) error {
	var staged []segment.Name
	for _, s := range mark.Segments {
		for _, extension := range segment.Extensions {
			if name := (segment.Name{Base: s.Base, Extension: extension, Pass: s.Pass}); s.Pass != 0 && o.files[name] {
				staged = append(staged, name)
			}
		}
	}
	if len(staged) == 0 {
		return nil
	}
	if err := o.trustCheckpoint(); err != nil {
		return err
	}
	for _, name := range staged {
		lasting := segment.Name{Base: name.Base, Extension: name.Extension}
		if err := o.folder.fs.Rename(o.folder.path(name.String()), o.folder.path(lasting.String())); err != nil {
			return err
		}
	}
	return o.list()
}

// trustCheckpoint comes before anything that only the checkpoint justifies. The
// process that wrote it may have died before syncing its name.
func (o *opener) trustCheckpoint() error { return o.folder.fs.SyncDir(o.folder.dir) }

// adopt takes the state up to the mark from the checkpoint, reading no batch
// unless something derived from them has to be rebuilt.
func (o *opener) adopt(mark *checkpoint.Checkpoint) error {
	o.start, o.epochs, o.compaction = mark.Start, mark.Epochs, mark.Compaction
	o.mark.start, o.mark.epochs = o.start, o.epochs
	abortsLost := false
	for i, summary := range mark.Segments {
		o.segments = append(o.segments, o.newSegment(summary.Base))
		lost, err := o.adoptActive(summary, i < len(mark.Segments)-1)
		if err != nil {
			return err
		}
		abortsLost = abortsLost || lost
	}
	o.sync.reach(o.End())
	for _, s := range mark.Snapshots {
		o.snapshots = append(o.snapshots, &snapshot{Snapshot: s})
	}
	if abortsLost {
		for _, s := range o.segments {
			s.ClearAborted()
		}
		if _, err := o.producersAt(o.segments[0].Base, o.End(), o.nowMs, (*segment.Segment).AddAborted); err != nil {
			return err
		}
		o.mark.wanted = true
	}
	var err error
	o.producers, err = o.producersAt(o.End(), o.End(), o.nowMs, nil)
	o.producers.Settling = mark.Settling
	return err
}

func (o *opener) adoptActive(summary segment.Summary, sealed bool) (abortsLost bool, err error) {
	s := o.active()
	exists := func(extension string) bool { return o.files[segment.Name{Base: s.Base, Extension: extension}] }
	if abortsLost, err = s.Adopt(summary, exists); err != nil || s.Size == 0 {
		return abortsLost, err
	}
	if !exists(segment.LogExtension) {
		return false, s.Missing()
	}
	size, err := s.FileSize()
	if err != nil {
		return false, err
	}
	if size < s.Size {
		return false, s.CutShort()
	}
	if sealed && size > s.Size { // a crash came between its checkpoint and its trimming
		if _, err := o.findPadding(); err != nil {
			return false, err
		}
	}
	if s.Suspect() {
		err = o.repairIndexes(s)
	}
	return abortsLost, err
}

// checkTail takes in the batches past the mark, and reports whether it stopped
// at a gap: a batch that is torn, or a segment that does not begin where the one
// before it ends. Zeros that end a file are no gap if the next segment shows that
// nothing is missing, or if the log would have written them as padding.
//
// In a foreign folder compaction has left gaps, and nothing says what was
// synced. So only the very end of the last segment may be torn.
func (o *opener) checkTail(foreign bool) (torn bool, err error) {
	for later := o.basesAfter(o.active().Base); ; later = later[1:] {
		err := o.checkActive()
		if isCorruption(err) && (len(later) == 0 && o.mayBePadded() || len(later) > 0 && later[0] == o.End()) {
			if padded, readErr := o.findPadding(); padded || readErr != nil {
				err = readErr
			}
		}
		if err != nil {
			if !isCorruption(err) || foreign && (len(later) > 0 || !o.endsAtDamage()) {
				return false, err
			}
			return true, nil
		}
		switch {
		case len(later) == 0:
			return false, nil
		case foreign && later[0] < o.End():
			return false, o.active().Damage(o.active().Last(), fmt.Errorf("it overlaps the segment that begins at offset %d", later[0]))
		case !foreign && later[0] != o.End():
			return true, nil
		}
		o.active().Seal()
		o.startSegment(later[0])
		if _, err := o.adoptActive(segment.EmptySummary(later[0]), false); err != nil {
			return false, err
		}
	}
}

func (o *opener) basesAfter(base record.Offset) []record.Offset {
	i, _ := slices.BinarySearch(o.bases, base+1)
	return o.bases[i:]
}

func (o *opener) checkActive() error {
	s := o.active()
	size, err := s.FileSize()
	if err != nil || size == s.Size {
		return err
	}
	h, err := s.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	scanner := s.ScanBetween(h.File, s.Last(), segment.Boundary{Offset: math.MaxInt64, Pos: size}, segment.Batches)
	defer scanner.Close()
	for scanner.Next() {
		b, err := scanner.Batch()
		if err != nil {
			return err
		}
		o.noteUnsynced(o.nowMs)
		o.addPastMark(int64(len(b)))
		o.track(b, o.nowMs)
		o.recovery.checkedBytes += int64(len(b))
	}
	o.mark.wanted = o.mark.wanted || o.Backlogged()
	return scanner.Err()
}

// mayBePadded keeps other zeros from passing in silence: they stand for batches
// that a power loss or the disk has lost.
func (o *opener) mayBePadded() bool { return !o.promisesSyncs() && o.active().HasPaddedLength() }

// findPadding reports whether only zeros follow the active segment's batches, and
// notes them as space to be written over or trimmed.
func (o *opener) findPadding() (padded bool, err error) {
	s := o.active()
	if padded, err = s.ZerosFrom(s.Size); padded {
		s.ReservedPos, err = s.FileSize()
	}
	return padded, err
}

// endsAtDamage reports whether the active segment has nothing but zeros after
// the batch that failed its check. Anything else may be synced batches, or the
// message formats of Kafka before 0.11.
func (o *opener) endsAtDamage() bool {
	h, err := o.active().Acquire()
	if err != nil {
		return false
	}
	defer h.Release()
	pos, header := o.active().Size, make(record.Batch, record.HeaderSize)
	if n, err := h.File.ReadAt(header, pos); n < len(header) {
		return errors.Is(err, io.EOF)
	}
	if header.Magic() == 2 {
		pos += max(int64(header.Size()), 0)
	}
	zeros, _ := o.active().ZerosFrom(pos) // unreadable bytes may be batches
	return zeros
}

// doomRest counts the bytes that follow End, and dooms the segments among them.
func (o *opener) doomRest() error {
	rest := []*segment.Segment{o.active()}
	for _, base := range o.basesAfter(o.active().Base) {
		rest = append(rest, o.newSegment(base))
	}
	for _, s := range rest {
		size, err := s.FileSize()
		if err != nil {
			return err
		}
		o.recovery.DroppedBytes += size - s.Size
	}
	if o.recovery.DroppedBytes > 0 {
		o.recovery.droppedFrom = o.End()
	}
	o.mark.doomed = append(o.mark.doomed, rest[1:]...)
	return nil
}

// removeLeftovers deletes the files that the checkpoint has no place for: what
// retention or compaction was about to delete, and work never committed.
func (o *opener) removeLeftovers() error {
	for _, s := range slices.Concat(o.segments, o.mark.doomed) {
		for _, extension := range segment.Extensions {
			delete(o.files, segment.Name{Base: s.Base, Extension: extension})
		}
	}
	for _, s := range o.snapshots {
		if s.unsaved == nil && !s.Empty {
			delete(o.files, s.name())
		}
	}
	if len(o.files) == 0 && o.start == o.segments[0].Base {
		return nil
	}
	if err := o.trustCheckpoint(); err != nil {
		return err
	}
	for _, text := range o.names {
		if name, ok := segment.ParseName(text); ok && o.files[name] {
			if err := o.folder.remove(text); err != nil {
				return err
			}
		}
	}
	return nil
}
