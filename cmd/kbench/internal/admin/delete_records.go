package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

// DeleteRecords moves each partition's start up to the entry's offset. It
// cannot be undone, so every entry is checked first.
func (c Cluster) DeleteRecords(ctx context.Context, entries []planfile.Entry) error {
	partitions, err := c.existing(ctx, entries)
	if err != nil {
		return err
	}
	ends, err := c.OffsetsAt(ctx, partitions, Latest)
	if err != nil {
		return err
	}
	configs, err := c.TopicConfigs(ctx, SetOf(partitions).Topics()...)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for _, e := range entries {
		if end := ends[PartitionOf(e)]; e.Offset > end {
			return e.Refuse("offset %d is past the high watermark, %d", e.Offset, end)
		}
		if policy := configs[e.Topic].Value("cleanup.policy"); policy == "compact" {
			return e.Refuse("records cannot be deleted from a topic with cleanup.policy=compact")
		}
		offsets.AddOffset(e.Topic, e.Partition, e.Offset, -1)
	}
	c.Printf("Executing records delete operation\n")
	results, err := c.Admin.DeleteRecords(ctx, offsets)
	c.Printf("Records delete operation completed:\n")
	for _, r := range results.Sorted() {
		p := Partition{r.Topic, r.Partition}
		if r.Err != nil {
			c.Printf("partition: %s\terror: %v\n", p, r.Err)
			err = errors.Join(err, fmt.Errorf("partition %s: %w", p, r.Err))
		} else {
			c.Printf("partition: %s\tlow_watermark: %d\n", p, r.LowWatermark)
		}
	}
	return err
}

// existing returns the entries' partitions, which must all exist.
func (c Cluster) existing(ctx context.Context, entries []planfile.Entry) ([]Partition, error) {
	topics, err := c.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return nil, err
	}
	partitions := make([]Partition, len(entries))
	for i, e := range entries {
		partitions[i] = PartitionOf(e)
	}
	return partitions, CheckExist(topics, entries)
}
