package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Print the cluster's id, or unregister a retired broker",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(clusterIDCommand(), unregisterCommand())
	return cmd
}

func clusterIDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cluster-id",
		Short:   "Print the cluster's id",
		Example: "  kbench cluster cluster-id --bootstrap-server 127.0.0.1:9092",
		Args:    cobra.NoArgs,
	}
	conn := addClusterConnection(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error { return c.DescribeID(ctx) })
	}
	return cmd
}

func unregisterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unregister",
		Short:   "Remove a broker that has stopped and holds no partitions",
		Example: "  kbench cluster unregister --bootstrap-server 127.0.0.1:9092 --id 4",
		Args:    cobra.NoArgs,
	}
	conn := addClusterConnection(cmd)
	id := cmd.Flags().Int32P("id", "i", 0, "the broker's `id`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flag("id").Changed || *id < 0 {
			return cli.Usagef("--id must name a broker")
		}
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error { return c.Unregister(ctx, *id) })
	}
	return cmd
}

// addClusterConnection also takes the spellings that only this script of Kafka's has.
func addClusterConnection(cmd *cobra.Command) *connection {
	spelled := &cobra.Command{}
	conn := addConnection(spelled, "")
	spelled.Flag("bootstrap-server").Shorthand, spelled.Flag("command-config").Shorthand = "b", "c"
	cmd.Flags().AddFlagSet(spelled.Flags())
	aliasFlags(cmd, map[string]string{"config": "command-config"})
	return conn
}
