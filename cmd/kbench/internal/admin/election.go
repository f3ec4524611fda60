package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

// ElectListed is Elect for the partitions of a file.
func (c Cluster) ElectListed(ctx context.Context, unclean bool, entries []planfile.Entry) error {
	partitions, err := c.existing(ctx, entries)
	if err != nil {
		return err
	}
	return c.Elect(ctx, unclean, partitions)
}

// Elect gives partitions their preferred leader or, if unclean, any live
// replica where there is no leader. No partitions means all.
func (c Cluster) Elect(ctx context.Context, unclean bool, partitions []Partition) error {
	how, kind := kadm.ElectPreferredReplica, "PREFERRED"
	if unclean {
		how, kind = kadm.ElectLiveReplica, "UNCLEAN"
	}
	var set kadm.TopicsSet
	if len(partitions) > 0 {
		set = SetOf(partitions)
	}
	results, err := c.Admin.ElectLeaders(ctx, how, set)
	if err != nil {
		return err
	}
	var answered, elected, unneeded []Partition
	for topic, byIndex := range results {
		for index := range byIndex {
			answered = append(answered, Partition{topic, index})
		}
	}
	slices.SortFunc(answered, Partition.Compare)
	for _, p := range answered {
		switch r := results[p.Topic][p.Index]; {
		case r.Err == nil:
			elected = append(elected, p)
		case errors.Is(r.Err, kerr.ElectionNotNeeded):
			unneeded = append(unneeded, p)
		default:
			err = errors.Join(err, Explain(fmt.Sprintf("leader election (%s) for partition %s", kind, p), r.Err, r.ErrMessage))
		}
	}
	if len(elected) > 0 {
		c.Printf("Successfully completed leader election (%s) for partitions %s\n", kind, Join(elected, ", "))
	}
	if len(unneeded) > 0 {
		c.Printf("Valid replica already elected for partitions %s\n", Join(unneeded, ", "))
	}
	return err
}
