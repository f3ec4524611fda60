package wiretest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The bits of a batch's attributes above its codec.
const (
	LogAppendTime = 0x08
	Transactional = 0x10
	Control       = 0x20
)

// A Batch is a record batch whose fields a test may set to anything.
type Batch struct{ kmsg.RecordBatch }

// NewBatch returns a valid batch whose records are a millisecond apart. A nil
// key makes them keyless.
func NewBatch(firstMs int64, key []byte, values ...string) *Batch {
	b := &Batch{kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1),
		FirstTimestamp: firstMs, MaxTimestamp: firstMs + int64(len(values)-1),
	}}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Key: key, Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1) // a length of zero takes one byte
		b.Records = r.AppendTo(b.Records)
	}
	return b
}

// From makes the batch an idempotent producer's.
func (b *Batch) From(producer int64, epoch int16, sequence int32) *Batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = producer, epoch, sequence
	return b
}

// Compress compresses the records as franz-go does.
func (b *Batch) Compress(codec kgo.CompressionCodec) *Batch {
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		panic(err)
	}
	records, used := compressor.Compress(new(bytes.Buffer), b.Records)
	b.Records, b.Attributes = records, b.Attributes|int16(used)
	return b
}

// Bytes encodes the batch with the right length and CRC.
func (b *Batch) Bytes() []byte {
	const lengthAt, lengthEnd, crcAt, crcEnd = 8, 12, 17, 21
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// With changes a request or a batch in passing.
func With[T any](value *T, change func(*T)) *T {
	change(value)
	return value
}
