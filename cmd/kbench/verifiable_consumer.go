package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/verifiable"
)

func verifiableConsumerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verifiable-consumer",
		Short:   "Consume in a group and print each rebalance, poll and commit as JSON",
		Example: "  kbench verifiable-consumer --bootstrap-server 127.0.0.1:9092 --topic numbers --group-id check --verbose",
		Args:    cobra.NoArgs,
	}
	var c verifiable.Consumer
	conn := addConnection(cmd, "")
	f := cmd.Flags()
	f.StringVar(&c.Topic, "topic", "", "the topic's `name`")
	f.IntVar(&c.MaxMessages, "max-messages", -1, "stop after this `number` of records")
	f.BoolVar(&c.Verbose, "verbose", false, "print each record")
	f.BoolVar(&c.AutoCommit, "enable-autocommit", false, "commit in the background, not after each poll")
	conn.propertyFlag(cmd, "group-id", "group.id", "the group's `name`")
	conn.propertyFlag(cmd, "group-instance-id", "group.instance.id", "the `id` of a static member")
	conn.propertyFlag(cmd, "group-protocol", "group.protocol", "the `protocol`: classic or consumer")
	conn.propertyFlag(cmd, "session-timeout", "session.timeout.ms", "`ms` of silence before the member is dropped")
	conn.propertyFlag(cmd, "reset-policy", "auto.offset.reset", "the `policy` with no offset: earliest (the default), latest or none")
	conn.propertyFlag(cmd, "assignment-strategy", "partition.assignment.strategy", "the assignor's `class` (default RangeAssignor)")
	conn.propertyFlag(cmd, "isolation-level", "isolation.level", "the `level`: read_uncommitted (the default) or read_committed")
	ignoreFlag(cmd, "group-remote-assignor")
	aliasFlags(cmd, map[string]string{"consumer.config": "command-config", "broker-list": "bootstrap-server"})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := exactlyOne(cmd, "topic"); err != nil {
			return err
		}
		props, err := conn.properties()
		if err != nil {
			return err
		}
		if props["group.id"] == "" {
			return cli.Usagef("--group-id is required")
		}
		props["enable.auto.commit"] = strconv.FormatBool(c.AutoCommit)
		props.Default("auto.offset.reset", "earliest")
		props.Default("partition.assignment.strategy", "RangeAssignor")
		return c.Run(cmd.Context(), props, verifiable.NewEvents(cmd.OutOrStdout()), cmd.ErrOrStderr())
	}
	return cmd
}
