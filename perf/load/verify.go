package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/perf/internal/admin"
)

const (
	verifyTimeout = 30 * time.Second
	// visibilityTimeout is how long records that were acknowledged by the leader
	// alone, or not at all, may take to reach the high watermark.
	visibilityTimeout = 10 * time.Second
)

// Verify reads a topic from its start, and fails unless it holds exactly the
// values of the payload's first count records, at offsets without a gap.
func Verify(ctx context.Context, source Source, payload *Payload, count int64) error {
	source.Config.GroupID, source.Config.AutoCommit, source.Consumers = "", false, 1
	source.Config.AutoOffsetReset, source.Config.CheckCRCs = client.ResetEarliest, true
	r, err := source.find(ctx)
	if err != nil {
		return err
	}
	if err := r.checkCount(ctx, count); err != nil {
		return err
	}
	next := make([]int64, len(r.offsets))
	for p, offset := range r.offsets {
		next[p.Partition] = offset
	}
	var got digest
	o := ConsumeOptions{Source: source, Records: count, Timeout: verifyTimeout}
	_, err = o.consume(ctx, r, func(_ int, records []client.Record) error {
		for i := range records {
			rec := &records[i]
			if rec.Offset != next[rec.Partition] {
				return fmt.Errorf("partition %d gave offset %d where %d was next", rec.Partition, rec.Offset, next[rec.Partition])
			}
			next[rec.Partition]++
			got.add(rec.Value)
		}
		return nil
	})
	if err == nil && got != payload.digest(count) {
		err = errors.New("the values that were read are not those that were written")
	}
	return err
}

// checkCount finds lost and repeated records from the offsets alone.
func (r *readers) checkCount(ctx context.Context, want int64) error {
	cluster, err := admin.Dial(ctx, r.Config.Config)
	if err != nil {
		return err
	}
	defer cluster.Close()
	for deadline := time.Now().Add(visibilityTimeout); ; time.Sleep(10 * time.Millisecond) {
		ends, err := cluster.Offsets(ctx, admin.End, r.Topic)
		if err != nil {
			return err
		}
		var held int64
		for p, end := range ends {
			held += end - r.offsets[p]
		}
		if held == want {
			return nil
		}
		if held > want || time.Now().After(deadline) {
			return fmt.Errorf("the topic holds %d records, and %d were written", held, want)
		}
	}
}
