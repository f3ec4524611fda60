package engine

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kbench/kbench/engine/record"
)

func openOnDisk(t testing.TB, cfg Config) *Log {
	cache := must(NewCache(8 << 20))
	l, _, err := NewStore(StoreOptions{Cache: cache}).Open(filepath.Join(t.TempDir(), "orders-0"), testTopic, cfg, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cache.Close)
	t.Cleanup(func() { l.Abandon() })
	return l
}

// batchesOfSize returns batches of about sizeBytes, with records of 100 bytes.
func batchesOfSize(count, sizeBytes int) []record.Batch {
	batches := make([]record.Batch, count)
	for i := range batches {
		var builder record.Builder
		builder.Reset(nil)
		for builder.TryAppend(sizeBytes, 1000, fmt.Append(nil, builder.Count()), make([]byte, 100), nil) {
		}
		batches[i] = must(builder.Finish(record.None, record.NoProducer))
	}
	return batches
}

// BenchmarkAppend writes to the page cache, and keeps at most 128 MiB. The jobs
// run off the clock, as they would on another core.
func BenchmarkAppend(b *testing.B) {
	for _, shape := range []struct{ count, bytes int }{{1, 200}, {1, 16 << 10}, {16, 16 << 10}, {1, 1 << 20}} {
		b.Run(fmt.Sprintf("%dx%dB", shape.count, shape.bytes), func(b *testing.B) {
			cfg := Config{SegmentBytes: 64 << 20, IndexIntervalBytes: 4096, Delete: true, RetentionMs: -1, RetentionBytes: 1}
			f := &fixture{TB: b, Log: openOnDisk(b, cfg)}
			batches, results := batchesOfSize(shape.count, shape.bytes), make([]Appended, shape.count)
			b.SetBytes(int64(len(batches) * len(batches[0])))
			b.ReportAllocs()
			for b.Loop() {
				if err := f.Append(0, 0, batches, results); err != nil {
					b.Fatal(err)
				}
				if job := f.NextJob(0); job != nil {
					b.StopTimer()
					job.Run()
					f.ok(f.Finish(job))
					f.ok(f.Maintain(0, f.End()))
					b.StartTimer()
				}
			}
		})
	}
}

// filledOnDisk returns a log of 64 MiB in two sealed segments and a tail.
func filledOnDisk(b *testing.B, cfg Config) *fixture {
	cfg.SegmentBytes, cfg.IndexIntervalBytes = 30<<20, 4096
	f := &fixture{TB: b, Log: openOnDisk(b, cfg)}
	batches := batchesOfSize(16, 16<<10)
	for f.SizeBytes() < 64<<20 {
		f.append(batches...)
	}
	f.runJobs()
	return f
}

// BenchmarkRead times finding a range, not sending it.
func BenchmarkRead(b *testing.B) {
	f := filledOnDisk(b, Config{})
	cold := f.segments[0].End
	for _, pattern := range []struct {
		name string
		next func(last record.Offset) record.Offset
	}{
		{"tail", func(record.Offset) record.Offset { return f.End() - 1000 }},
		{"sequential", func(last record.Offset) record.Offset { return last % cold }},
		{"random", func(last record.Offset) record.Offset { return (last*7919 + 13) % cold }},
	} {
		b.Run(pattern.name, func(b *testing.B) {
			b.ReportAllocs()
			var last record.Offset
			for b.Loop() {
				r, err := f.Read(pattern.next(last), f.End(), 1<<20, true)
				if err != nil {
					b.Fatal(err)
				}
				last = r.End
				r.Ref.Release()
			}
		})
	}
}

func BenchmarkCompaction(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		f := filledOnDisk(b, Config{Compact: true})
		b.SetBytes(f.SizeBytes())
		b.StartTimer()
		f.compact(f.End())
	}
}
