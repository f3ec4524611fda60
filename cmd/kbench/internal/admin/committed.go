package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

// Committed returns a group's offsets: none if the group does not exist.
func (c Cluster) Committed(ctx context.Context, group string) (map[Partition]kadm.Offset, error) {
	var fetched kadm.OffsetResponses
	err := connect.AwaitCoordinator(ctx, func() (err error) {
		fetched, err = c.Admin.FetchOffsets(ctx, group)
		return cmp.Or(err, fetched.Error())
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("offsets of group '%s': %w", group, err)
	}
	offsets := map[Partition]kadm.Offset{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[Partition{o.Topic, o.Partition}] = o.Offset
		}
	})
	return offsets, nil
}
