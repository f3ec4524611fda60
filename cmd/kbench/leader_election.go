package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

func leaderElectionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leader-election",
		Short:   "Give partitions their preferred leader, or elect one that is out of sync",
		Example: "  kbench leader-election --bootstrap-server 127.0.0.1:9092 --election-type preferred --all-topic-partitions",
		Args:    cobra.NoArgs,
	}
	conn := addConnection(cmd, "")
	f := cmd.Flags()
	kind := f.String("election-type", "", "the `type`: preferred, or unclean, which may lose records, where there is no leader")
	topic := f.String("topic", "", "the topic's `name`")
	partition := f.Int32("partition", 0, "the partition's `id`")
	path := f.String("path-to-json-file", "", "a JSON `file`: {\"partitions\": [{\"topic\": \"orders\", \"partition\": 0}]}")
	f.Bool("all-topic-partitions", false, "every partition that needs an election")
	cmd.MarkFlagsRequiredTogether("topic", "partition")
	aliasFlags(cmd, map[string]string{"admin.config": "command-config"})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		unclean := strings.EqualFold(*kind, "unclean")
		if !unclean && !strings.EqualFold(*kind, "preferred") {
			return cli.Usagef("--election-type must be preferred or unclean")
		}
		scope, err := exactlyOne(cmd, "topic", "path-to-json-file", "all-topic-partitions")
		var entries []planfile.Entry
		if scope == "path-to-json-file" {
			entries, err = planfile.Partitions(*path)
		}
		if err != nil {
			return err
		}
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error {
			switch scope {
			case "topic":
				return c.Elect(ctx, unclean, []admin.Partition{{Topic: *topic, Index: *partition}})
			case "path-to-json-file":
				return c.ElectListed(ctx, unclean, entries)
			}
			return c.Elect(ctx, unclean, nil)
		})
	}
	return cmd
}
