package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kbench/kbench/engine/record"
)

// A driver runs a log as a broker does: calls under a lock, jobs and readers on
// goroutines of their own.
type driver struct {
	t    *testing.T
	mu   sync.Mutex
	log  *Log
	busy sync.WaitGroup
}

func (d *driver) locked(call func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := call(); err != nil {
		d.t.Error(err)
	}
	for job := d.log.NextJob(0); job != nil; job = d.log.NextJob(0) {
		d.busy.Go(func() {
			job.Run()
			d.locked(func() error { return d.log.Finish(job) })
		})
	}
}

func (d *driver) step(i int) error {
	l := d.log
	b := batchOf(record.NoProducer, int64(1+i), fmt.Sprintf("%d=%0100d", i%7, i))
	if err := l.Append(0, 0, []record.Batch{b}, make([]Appended, 1)); err != nil {
		return err
	}
	committed := max(l.End()-5, l.Start())
	r, err := l.Read((l.Start()+committed)/2, committed, 1000, true)
	lookup := l.FindTime(int64(i/2), l.End())
	d.busy.Go(func() {
		_, readErr := batchesOf(r)
		if _, _, err := lookup.Run(); readErr != nil || err != nil && !errors.Is(err, ErrLogChanged) {
			d.t.Error(readErr, err)
		}
	})
	switch {
	case i%50 == 49:
		return errors.Join(err, l.TruncateTo(0, l.End()-2))
	case i%10 == 0:
		l.RequestCompaction(0, committed)
		return errors.Join(err, l.Maintain(0, committed))
	}
	return err
}

// TestJobsAndReadersOverlapEverything uses real files and the real cache, and is
// mostly for the race detector.
func TestJobsAndReadersOverlapEverything(t *testing.T) {
	cache := must(NewCache(1 << 20))
	defer cache.Close()
	store := NewStore(StoreOptions{MaxOpenFiles: 3, SyncEveryBytes: 4000, Cache: cache})
	cfg := Config{SegmentBytes: 3000, Compact: true, Delete: true, RetentionMs: -1, RetentionBytes: 9000, FlushMessages: 1}
	var logs sync.WaitGroup
	for n := range 3 {
		dir := filepath.Join(t.TempDir(), fmt.Sprint("orders-", n))
		logs.Go(func() {
			for life := range 2 {
				l, recovery, err := store.Open(dir, testTopic, cfg, 0)
				if err != nil || recovery != (Recovery{}) || l.End() != record.Offset(life*144) {
					t.Errorf("open %d: %s, %v", life, recovery, err)
					return
				}
				d := &driver{t: t, log: l}
				for i := range 150 {
					d.locked(func() error { return d.step(i) })
				}
				d.locked(l.Close)
				d.busy.Wait()
			}
		})
	}
	logs.Wait()
}
