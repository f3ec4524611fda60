package record

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// This file makes batches without the package's own encoder: kmsg lays them out
// and each codec's library, on its defaults, compresses them.

var allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

const startMs = 1_700_000_000_000

type packer struct {
	name  string
	codec Codec
	pack  func([]byte) []byte
}

var packers = []packer{
	{"none", None, slices.Clone[[]byte]},
	{"gzip", Gzip, streamed(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })},
	{"raw snappy", Snappy, func(b []byte) []byte { return snappy.Encode(nil, b) }},
	{"xerial snappy", Snappy, func(b []byte) []byte { return xerial.Encode(nil, b) }},
	{"lz4", LZ4, streamed(func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) })},
	{"zstd", Zstd, func(b []byte) []byte { return zstd.EncodeTo(nil, b) }},
	{"zstd of unstated size", Zstd, streamed(func(w io.Writer) io.WriteCloser {
		return must(zstd.NewWriter(w, zstd.WithWindowSize(1<<16), zstd.WithEncoderConcurrency(1)))
	})},
}

func streamed(open func(io.Writer) io.WriteCloser) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		must(w.Write(plain))
		must(0, w.Close())
		return out.Bytes()
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func referenceRecords(records []Record) []byte {
	var out []byte
	for _, r := range records {
		k := kmsg.Record{
			TimestampDelta64: r.TimestampMs - records[0].TimestampMs,
			OffsetDelta:      int32(r.Offset), Key: r.Key, Value: r.Value,
		}
		for _, h := range r.Headers {
			k.Headers = append(k.Headers, kmsg.Header(h))
		}
		k.Length = int32(len(k.AppendTo(nil)) - 1)
		out = k.AppendTo(out)
	}
	return out
}

// referenceBatch encodes records, after edit has had its way with the fields.
func referenceBatch(records []Record, edit func(*kmsg.RecordBatch)) Batch {
	k := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
		FirstTimestamp: records[0].TimestampMs, MaxTimestamp: -1, Records: referenceRecords(records),
	}
	for _, r := range records {
		k.MaxTimestamp = max(k.MaxTimestamp, r.TimestampMs)
	}
	if edit != nil {
		edit(&k)
	}
	k.Length = int32(49 + len(k.Records))
	out := k.AppendTo(nil)
	binary.BigEndian.PutUint32(out[17:], crc32.Checksum(out[21:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

func (p packer) apply(k *kmsg.RecordBatch) {
	k.Attributes |= int16(p.codec)
	k.Records = p.pack(k.Records)
}

func sample(count, valueBytes int) []Record {
	records := make([]Record, count)
	for i := range records {
		value := bytes.Repeat([]byte{'a' + byte(i%26)}, valueBytes)
		records[i] = Record{Offset: Offset(i), TimestampMs: startMs + int64(i), Key: []byte{byte(i)}, Value: value}
	}
	return records
}

// drawRecords favours the sizes at which a varint gains a byte.
func drawRecords(t *rapid.T) []Record {
	field := rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.SampledFrom([]int{-1, -1, 0, 1, 5, 55, 63, 64, 100, 8180, 8191, 8192}).Draw(t, "size")
		if size < 0 {
			return nil
		}
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size)
	})
	records := make([]Record, rapid.IntRange(1, 70).Draw(t, "count"))
	for i := range records {
		r := &records[i]
		r.Offset, r.TimestampMs = Offset(i), startMs+rapid.Int64Range(-startMs-1, 1<<50).Draw(t, "delta")
		r.Key, r.Value = field.Draw(t, "key"), field.Draw(t, "value")
		for range rapid.SampledFrom([]int{0, 0, 0, 1, 10}).Draw(t, "headers") {
			r.Headers = append(r.Headers, Header{rapid.StringN(0, 3, -1).Draw(t, "name"), field.Draw(t, "header")})
		}
	}
	return records
}

func build(records []Record, c Codec, p Producer) Batch {
	var b Builder
	for _, r := range records {
		b.Append(r.TimestampMs, r.Key, r.Value, r.Headers)
	}
	return must(b.Finish(c, p))
}

func decode(b Batch) ([]Record, error) {
	var (
		reader  Reader
		rec     Record
		records []Record
	)
	if err := reader.Reset(b); err != nil {
		return nil, err
	}
	for reader.Next(&rec) {
		records = append(records, rec)
	}
	return records, reader.Err()
}

func skipUnderRace(t *testing.T) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop items, and large buffers slow")
	}
}
