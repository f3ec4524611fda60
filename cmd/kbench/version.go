package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/internal/build"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the commit and Go release it was built from",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "kbench %s\n", versionLine())
			return err
		},
	}
}

func versionLine() string {
	built := build.Read()
	return fmt.Sprintf("%s (commit %s, %s, %s/%s)", built.Version, built.Commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
