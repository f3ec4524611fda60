package record

import (
	"bytes"
	"errors"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestReadsWhatOthersCompress(t *testing.T) {
	records := sample(300, 1000) // several blocks in every framing
	for _, p := range packers {
		b := referenceBatch(records, p.apply)
		if got, err := decode(b); err != nil || !reflect.DeepEqual(got, records) {
			t.Errorf("%s: read other records than were written: %v", p.name, err)
		}
		if plain := must(Recompress(b, None)); !bytes.Equal(plain, referenceBatch(records, nil)) {
			t.Errorf("%s: Recompress gave another batch", p.name)
		}
	}
}

func TestOthersReadWhatWeCompress(t *testing.T) {
	records := sample(300, 1000)
	plain := build(records, None, NoProducer)
	for _, c := range allCodecs[1:] {
		b := build(records, c, NoProducer)
		got, err := kgo.DefaultDecompressor().Decompress(b[HeaderSize:], kgo.CompressionCodecType(c))
		if err != nil || !bytes.Equal(got, plain[HeaderSize:]) || len(b) > len(plain)/5 {
			t.Errorf("%s: %d bytes gave %d: %v", c, len(b), len(got), err)
		}
		// Traces of the simulator must not depend on what a pooled coder saw before.
		build(sample(77, 333), c, NoProducer)
		if again := must(Recompress(plain, c)); !bytes.Equal(again, b) {
			t.Errorf("%s: the same records gave other bytes", c)
		}
	}
}

func TestCodecsStartNoGoroutine(t *testing.T) {
	created := func() uint64 {
		s := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(s)
		return s[0].Value.Uint64()
	}
	runtime.GC() // starts the collector's own workers
	before := created()
	for _, c := range allCodecs {
		must(decode(build(sample(2000, 1000), c, NoProducer)))
	}
	if n := created() - before; n > 0 {
		t.Errorf("%d goroutines were started", n)
	}
}

func TestBadCompressedData(t *testing.T) {
	records := sample(20, 100)
	check := func(name string, codec Codec, want error, change func([]byte) []byte) {
		b := referenceBatch(records, func(k *kmsg.RecordBatch) { k.Attributes, k.Records = int16(codec), change(k.Records) })
		if err := Validate(b, Policy{}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	for _, p := range packers[1:] {
		check(p.name+", cut", p.codec, ErrCorrupt, func(b []byte) []byte { b = p.pack(b); return b[:len(b)/2] })
		check(p.name+", not compressed", p.codec, ErrCorrupt, slices.Clone)
		check(p.name+", after those", p.codec, nil, p.pack)
	}
	check("codec 5", 5, ErrCodec, slices.Clone)
	// Nine bytes: a literal, a copy, and a copy from offset 0, which only S2 allows.
	check("S2 for snappy", Snappy, ErrCorrupt, func([]byte) []byte { return []byte{9, 0, 'a', 1, 1, 1, 0} })
}

func TestDecompressionIsCapped(t *testing.T) {
	skipUnderRace(t)
	zeros := make([]byte, MaxDecompressedBytes+1)
	for _, p := range packers[1:] {
		b := referenceBatch(sample(1, 1), func(k *kmsg.RecordBatch) { k.Records = zeros; p.apply(k) })
		if err := Validate(b, Policy{}); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: %v", p.name, err)
		}
	}
}

func TestManyZstdFramesCostLinearMemory(t *testing.T) {
	const frames, frameBytes = 500, 8 << 10
	part := bytes.Repeat([]byte("abcdefgh"), frameBytes/8)
	src := bytes.Repeat(compressZstd(nil, part), frames)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := decompress([]byte("earlier"), src, Zstd)
	runtime.ReadMemStats(&after)
	if want := append([]byte("earlier"), bytes.Repeat(part, frames)...); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes, want %d: %v", len(got), len(want), err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20*frames*frameBytes {
		t.Errorf("%d bytes of output took %d of memory", len(got), allocated)
	}
}

func TestParseCodec(t *testing.T) {
	for name, want := range map[string]Codec{"none": 0, "uncompressed": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4} {
		if got, err := ParseCodec(name); got != want || err != nil {
			t.Errorf("%s: %d, %v", name, got, err)
		}
	}
	if _, err := ParseCodec("brotli"); !errors.Is(err, ErrCodec) {
		t.Errorf("brotli: %v", err)
	}
}
