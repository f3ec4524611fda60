package record

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
)

// HeaderSize is the number of bytes in a batch before its first record.
const HeaderSize = 61

// Positions of the header's fields. The length counts the bytes from
// leaderEpochAt on, and the CRC covers those from attributesAt on.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	crcAt             = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// flagsAt is the low byte of the attributes, the only one in use.
	flagsAt = attributesAt + 1
)

const (
	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

const magic = 2

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Batch is a view of one v2 batch. The accessors of header fields need only
// the first HeaderSize bytes; whatever touches the CRC needs the whole batch.
type Batch []byte

// Next splits the first batch off data. It checks only length and magic, and
// returns ErrPartial if data, even empty, ends before the batch does.
func Next(data []byte) (b Batch, rest []byte, err error) {
	if len(data) <= magicAt {
		return nil, data, ErrPartial
	}
	// The older formats have the magic byte in the same place, and at least
	// this many bytes after the length.
	const shortestOldLength = 14
	length := int64(Batch(data).int32At(lengthAt))
	if length >= shortestOldLength && data[magicAt] != magic {
		return nil, data, fmt.Errorf("%w: magic byte is %d, not %d", ErrMagic, data[magicAt], magic)
	}
	size := length + leaderEpochAt
	if size < HeaderSize {
		return nil, data, fmt.Errorf("%w: length %d is less than a header", ErrCorrupt, length)
	}
	if size > int64(len(data)) {
		return nil, data, ErrPartial
	}
	return Batch(data[:size:size]), data[size:], nil
}

// Size returns the size of the whole batch according to its length field.
func (b Batch) Size() int { return int(b.int32At(lengthAt)) + leaderEpochAt }

// Magic returns the format version, which is 2 for every batch from Next.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// BaseOffset returns the offset at which the batch's range begins.
func (b Batch) BaseOffset() Offset { return Offset(b.int64At(baseOffsetAt)) }

// EndOffset returns one past the last offset of the batch's range. Compaction
// removes records and keeps the range.
func (b Batch) EndOffset() Offset {
	return b.BaseOffset() + Offset(b.int32At(lastOffsetDeltaAt)) + 1
}

// LeaderEpoch returns the epoch of the leader that stored the batch.
func (b Batch) LeaderEpoch() LeaderEpoch { return LeaderEpoch(b.int32At(leaderEpochAt)) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b[flagsAt] & codecMask) }

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// BaseTimestamp returns the time from which the records' timestamps count.
func (b Batch) BaseTimestamp() int64 { return b.int64At(baseTimestampAt) }

// MaxTimestamp returns the largest timestamp of any record.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// LogAppendTime reports whether MaxTimestamp is the broker's time, and stands
// for that of every record.
func (b Batch) LogAppendTime() bool { return b[flagsAt]&logAppendTimeFlag != 0 }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b[flagsAt]&transactionalFlag != 0 }

// Control reports whether the batch holds a marker rather than users' records.
func (b Batch) Control() bool { return b[flagsAt]&controlFlag != 0 }

// DeleteHorizon returns when compaction may drop the batch's tombstones or
// marker, if a compaction has set that.
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	if b[flagsAt]&deleteHorizonFlag == 0 {
		return 0, false
	}
	return b.BaseTimestamp(), true
}

// HasProducer reports whether an idempotent producer wrote the batch.
func (b Batch) HasProducer() bool { return b.ProducerID() >= 0 }

// ProducerID returns the producer's id, or -1.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch returns the producer's epoch, or -1.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence returns the sequence number at BaseOffset, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence returns the sequence number at the last offset, or -1. After
// 2^31-1 comes 0.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return -1
	}
	return (base + b.int32At(lastOffsetDeltaAt)) & math.MaxInt32
}

// CRC returns the checksum that the header holds.
func (b Batch) CRC() uint32 { return binary.BigEndian.Uint32(b[crcAt:]) }

// CheckCRC returns ErrCorrupt unless b is exactly one batch with a right CRC.
func (b Batch) CheckCRC() error {
	if err := b.checkWhole(); err != nil {
		return err
	}
	if sum := b.checksum(); sum != b.CRC() {
		return fmt.Errorf("%w: stored CRC is %d, computed CRC is %d", ErrCorrupt, b.CRC(), sum)
	}
	return nil
}

// SetBaseOffset moves the batch's offset range. The CRC does not cover it.
func (b Batch) SetBaseOffset(o Offset) { b.putInt64(baseOffsetAt, int64(o)) }

// SetLeaderEpoch stamps the leader's epoch. The CRC does not cover it.
func (b Batch) SetLeaderEpoch(e LeaderEpoch) { b.putInt32(leaderEpochAt, int32(e)) }

// SetLogAppendTime gives every record the broker's time and renews the CRC.
func (b Batch) SetLogAppendTime(ms int64) {
	b[flagsAt] |= logAppendTimeFlag
	b.putInt64(maxTimestampAt, ms)
	b.renewCRC()
}

// SetProducer replaces the producer's fields and renews the CRC.
func (b Batch) SetProducer(id int64, epoch int16, sequence int32, transactional bool) {
	b.putProducer(Producer{ID: id, Epoch: epoch, Sequence: sequence, Transactional: transactional})
	b.renewCRC()
}

func (b Batch) putProducer(p Producer) {
	b.putInt64(producerIDAt, p.ID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(p.Epoch))
	b.putInt32(baseSequenceAt, p.Sequence)
	b[flagsAt] &^= transactionalFlag
	if p.Transactional {
		b[flagsAt] |= transactionalFlag
	}
}

func (b Batch) checkWhole() error {
	if len(b) < HeaderSize {
		return fmt.Errorf("%w: %d bytes are less than a header", ErrCorrupt, len(b))
	}
	if b[magicAt] != magic {
		return fmt.Errorf("%w: magic byte is %d, not %d", ErrMagic, b[magicAt], magic)
	}
	if b.Size() != len(b) {
		return fmt.Errorf("%w: its length field says %d bytes, and it has %d", ErrCorrupt, b.Size(), len(b))
	}
	return nil
}

// seal completes a batch whose other header fields and payload are in place.
func (b Batch) seal(c Codec) Batch {
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b[flagsAt] = b[flagsAt]&^codecMask | byte(c)
	b.renewCRC()
	return b
}

func (b Batch) checksum() uint32 { return crc32.Checksum(b[attributesAt:b.Size()], castagnoli) }
func (b Batch) renewCRC()        { binary.BigEndian.PutUint32(b[crcAt:], b.checksum()) }

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
