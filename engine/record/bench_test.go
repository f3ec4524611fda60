package record

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// A hotPath is one of the three loops that run for every record, over a batch
// of 100-byte values of random letters, as the load tools send.
type hotPath struct {
	name string
	run  func()
}

func hotPaths(c Codec, count int) []hotPath {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]byte, 100*count)
	for i := range values {
		values[i] = 'A' + byte(random.IntN(26))
	}
	var (
		builder Builder
		batch   Batch
		reader  Reader
		rec     Record
	)
	fill := func() {
		builder.Reset(batch)
		for i := range count {
			builder.Append(startMs+int64(i/50), nil, values[100*i:100*i+100], nil)
		}
		batch = must(builder.Finish(c, NoProducer))
	}
	fill()
	return []hotPath{
		{"Build", fill},
		{"Validate", func() { must(0, Validate(batch, window(0, 2*startMs))) }},
		{"Read", func() {
			must(0, reader.Reset(batch))
			for reader.Next(&rec) {
			}
			must(0, reader.Err())
		}},
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	skipUnderRace(t)
	for _, c := range allCodecs {
		// The stream libraries allocate a little for each batch.
		allowed := map[Codec]float64{Gzip: 4, LZ4: 4}[c]
		for _, path := range hotPaths(c, 150) {
			if got := testing.AllocsPerRun(50, path.run); got > allowed {
				t.Errorf("%s %s: %v allocations for a batch, want at most %v", path.name, c, got, allowed)
			}
		}
	}
}

func TestRepeatedHeadersAllocateNothing(t *testing.T) {
	records := sample(100, 10)
	for i := range records {
		records[i].Headers = []Header{{Key: "trace", Value: []byte{byte(i)}}, {Key: "source"}}
	}
	b := build(records, None, NoProducer)
	var (
		reader Reader
		rec    Record
	)
	if got := testing.AllocsPerRun(10, func() {
		must(0, reader.Reset(b))
		for reader.Next(&rec) {
		}
	}); got > 0 {
		t.Errorf("%v allocations for a batch", got)
	}
}

func BenchmarkRecords(b *testing.B) {
	for _, count := range []int{150, 9000} { // batches of 16 KiB and 1 MB
		for _, c := range allCodecs {
			for _, path := range hotPaths(c, count) {
				b.Run(fmt.Sprintf("op=%s/codec=%s/records=%d", path.name, c, count), func(b *testing.B) {
					b.SetBytes(int64(100 * count))
					b.ReportAllocs()
					for b.Loop() {
						path.run()
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
				})
			}
		}
	}
}
