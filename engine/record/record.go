// Package record reads, checks and builds Kafka's v2 record batches.
//
// A Batch is a view of bytes that are the same on the wire and on disk. Next
// splits batches off a buffer, Validate decides whether a producer's batch may
// be stored, a Reader yields its records and a Builder makes a new one. None of
// them allocates for a record without headers or starts a goroutine, and the
// same input always gives the same bytes.
//
// Bytes from outside must pass through Next before they are used as a Batch:
// the accessors assume a whole header.
package record

import "errors"

// An Offset numbers a record within a partition. Ranges are half-open: a name
// ending in End is one past the last record.
type Offset int64

// A LeaderEpoch numbers the leaderships of a partition.
type LeaderEpoch int32

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

// A Header is one of a record's headers. A nil Value is Kafka's null.
type Header struct {
	Key   string
	Value []byte
}

// A Record is one decoded record. A nil Key or Value is Kafka's null, which
// differs from an empty one.
type Record struct {
	Offset      Offset
	TimestampMs int64
	Key, Value  []byte
	Headers     []Header
}

// Every error about a batch wraps one of these.
var (
	// ErrPartial means that the data ends inside a batch.
	ErrPartial = errors.New("partial record batch")
	// ErrCorrupt means a wrong length or CRC, or bytes that cannot be decoded.
	ErrCorrupt = errors.New("corrupt record batch")
	// ErrMagic means a format other than v2.
	ErrMagic = errors.New("unsupported record format")
	// ErrInvalid means an intact batch that a producer may not send: Kafka's
	// INVALID_RECORD.
	ErrInvalid = errors.New("invalid record")
	// ErrTimestamp means a timestamp, or a kind of timestamp, that is not allowed.
	ErrTimestamp = errors.New("invalid timestamp")
	// ErrTooLarge means records that take more than MaxDecompressedBytes.
	ErrTooLarge = errors.New("record batch is too large")
	// ErrCodec means an unknown compression codec.
	ErrCodec = errors.New("unknown compression codec")
)
