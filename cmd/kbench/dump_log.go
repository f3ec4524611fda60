package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/dumplog"
)

func dumpLogCommand() *cobra.Command {
	var (
		opts   dumplog.Options
		files  []string
		verify bool
	)
	cmd := &cobra.Command{
		Use:   "dump-log [FILE|FOLDER]...",
		Short: "Print or verify segment files of kbench or Kafka, changing nothing",
		Example: `  kbench dump-log --print-data-log --files kbench-data/orders-0/00000000000000000000.log
  kbench dump-log --verify kbench-data`,
		RunE: func(cmd *cobra.Command, args []string) error {
			paths := append(files, args...)
			switch {
			case len(paths) == 0:
				return cli.Usagef("name the files with --files or as arguments")
			case verify:
				return dumplog.Verify(cmd.Context(), cmd.OutOrStdout(), paths)
			}
			return dumplog.Dump(cmd.OutOrStdout(), cmd.ErrOrStderr(), paths, opts)
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&files, "files", nil, ".log, .index and .timeindex `files`, separated by commas")
	f.BoolVar(&verify, "verify", false, "check files or whole folders, and name the file and byte position of any damage")
	f.BoolVar(&opts.Records, "deep-iteration", false, "print a line for each record")
	f.BoolVar(&opts.Data, "print-data-log", false, "print each record with its key and value")
	f.BoolVar(&opts.SkipMetadata, "skip-record-metadata", false, "print only the key and value of a record")
	f.BoolVar(&opts.IndexSanityCheck, "index-sanity-check", false, "check an index on its own, without printing it")
	f.BoolVar(&opts.VerifyIndexOnly, "verify-index-only", false, "check an index against its log, without printing it")
	f.Int64Var(&opts.MaxBytes, "max-bytes", math.MaxInt32, "stop after this many `bytes` of each .log file")
	ignoreFlag(cmd, "max-message-size")
	for _, printing := range []string{"deep-iteration", "print-data-log", "index-sanity-check", "verify-index-only", "max-bytes"} {
		cmd.MarkFlagsMutuallyExclusive("verify", printing)
	}
	return cmd
}
