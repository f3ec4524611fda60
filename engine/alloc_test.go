//go:build !race

package engine

import (
	"testing"

	"github.com/kbench/kbench/engine/record"
)

// The race detector makes sync.Pool drop things at random, hence the build tag.
func TestHotPathsDoNotAllocate(t *testing.T) {
	l := openOnDisk(t, Config{IndexIntervalBytes: 4096})
	batches, results := batchesOfSize(20, 200), make([]Appended, 20)
	var sequence int32
	produce := func() {
		for _, b := range batches {
			b.SetProducer(1, 0, sequence, false)
			sequence += b.Count()
		}
		if err := l.Append(0, 0, batches, results); err != nil || results[19].End != record.Offset(sequence) {
			t.Fatal(err, results[19])
		}
	}
	replicate := func() {
		batches[0].SetBaseOffset(l.End())
		if err := l.Replicate(0, batches[0]); err != nil {
			t.Fatal(err)
		}
	}
	for i, write := range []func(){produce, replicate} {
		allocations := testing.AllocsPerRun(500, func() {
			from := l.End()
			write()
			r, err := l.Read(from, l.LastStable(l.End()), 1000, true)
			if err != nil || l.NextJob(0) != nil {
				t.Fatal(err)
			}
			r.Ref.Release()
		})
		if allocations != 0 {
			t.Errorf("path %d allocates %v times", i, allocations)
		}
	}
}
