package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
)

func getOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get-offsets",
		Short:   "Print the end, the start or the offset at a time of each partition",
		Example: "  kbench get-offsets --bootstrap-server 127.0.0.1:9092 --topic orders --time earliest",
		Args:    cobra.NoArgs,
	}
	conn := addConnection(cmd, "")
	f := cmd.Flags()
	topic := f.String("topic", "", "a regular `expression` for topics (default: all)")
	partitions := f.String("partitions", "", "partition `ids`, separated by commas (default: all)")
	both := f.String("topic-partitions", "", "`patterns` with partitions, as in a:1,b:0-3,c; a range leaves out its end")
	when := f.String("time", "latest", "`milliseconds` since 1970, or latest, earliest or max-timestamp")
	excludeInternal := f.Bool("exclude-internal-topics", false, "leave out internal topics")
	cmd.MarkFlagsMutuallyExclusive("topic-partitions", "topic")
	cmd.MarkFlagsMutuallyExclusive("topic-partitions", "partitions")
	aliasFlags(cmd, map[string]string{"broker-list": "bootstrap-server"})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		timeMs, err := admin.ParseTime(*when)
		if err != nil {
			return err
		}
		rules, err := admin.PartitionRules(*topic, *partitions)
		if *both != "" {
			rules, err = admin.ParsePartitionRules(*both)
		}
		if err != nil {
			return err
		}
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error {
			return c.PrintOffsets(ctx, rules, timeMs, *excludeInternal)
		})
	}
	return cmd
}
