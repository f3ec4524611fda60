package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

func deleteRecordsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete-records",
		Short: "Delete the records of partitions before given offsets",
		Long: `Delete the records of partitions before given offsets. An offset of -1 deletes all.

  {"version": 1, "partitions": [{"topic": "orders", "partition": 0, "offset": 1000}]}`,
		Args: cobra.NoArgs,
	}
	conn := addConnection(cmd, "")
	path := cmd.Flags().String("offset-json-file", "", "the JSON `file` of partitions and offsets")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := exactlyOne(cmd, "offset-json-file"); err != nil {
			return err
		}
		entries, err := planfile.Offsets(*path)
		if err != nil {
			return err
		}
		return conn.administer(cmd, func(ctx context.Context, c admin.Cluster) error { return c.DeleteRecords(ctx, entries) })
	}
	return cmd
}
