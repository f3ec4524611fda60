package record

import (
	"encoding/binary"
	"fmt"
)

// A Marker ends a transaction in one partition.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// A marker's key is a 16-bit version and a 16-bit type. Its value is a 16-bit
// version and the 32-bit coordinator epoch. Both versions are 0.
const (
	markerKeySize   = 4
	markerValueSize = 6
	abortType       = 0
	commitType      = 1
)

// NewMarker returns the control batch that ends a producer's transaction.
func NewMarker(producerID int64, epoch int16, m Marker, timestampMs int64) Batch {
	var (
		key   [markerKeySize]byte
		value [markerValueSize]byte
		b     Builder
	)
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	b.Append(timestampMs, key[:], value[:], nil)
	b.putHeader(Producer{ID: producerID, Epoch: epoch, Sequence: -1, Transactional: true})
	b.buf[flagsAt] |= controlFlag
	batch, _ := b.finish(None) // fails only for a codec or a size that is not this one
	return batch
}

// Marker decodes the marker in a whole control batch. A batch with none, such
// as one that compaction emptied, gives ErrInvalid.
func (b Batch) Marker() (Marker, error) {
	var (
		reader Reader
		rec    Record
	)
	if err := reader.Reset(b); err != nil {
		return Marker{}, err
	}
	if !b.Control() || b.Count() == 0 {
		return Marker{}, fmt.Errorf("%w: the batch at offset %d holds no marker", ErrInvalid, b.BaseOffset())
	}
	if !reader.Next(&rec) {
		return Marker{}, reader.Err()
	}
	if len(rec.Key) < markerKeySize {
		return Marker{}, fmt.Errorf("%w: the control record at offset %d has a short key", ErrCorrupt, rec.Offset)
	}
	kind := binary.BigEndian.Uint16(rec.Key[2:])
	if kind != abortType && kind != commitType {
		return Marker{}, fmt.Errorf("%w: control record type %d is not a marker", ErrInvalid, kind)
	}
	if len(rec.Value) < markerValueSize {
		return Marker{}, fmt.Errorf("%w: the marker at offset %d has a short value", ErrCorrupt, rec.Offset)
	}
	return Marker{Commit: kind == commitType, CoordinatorEpoch: int32(binary.BigEndian.Uint32(rec.Value[2:]))}, nil
}
