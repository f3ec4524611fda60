package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
)

func metadataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "metadata",
		Short:   "Show the brokers, the controller quorum and each partition's leader epoch",
		Example: "  kbench metadata --bootstrap-server 127.0.0.1:9092",
		Args:    cobra.NoArgs,
	}
	var filter admin.TopicFilter
	conn := addConnection(cmd, "")
	cmd.Flags().StringVar(&filter.Pattern, "topic", "", "a regular `expression` for topics (default: all but the internal ones)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter.ExcludeInternal = filter.Pattern == ""
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error { return c.DescribeMetadata(ctx, filter) })
	}
	return cmd
}
