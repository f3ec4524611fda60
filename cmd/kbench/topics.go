package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

type topicsTool struct {
	*connection
	filter      admin.TopicFilter
	layout      admin.TopicLayout
	view        admin.TopicView
	configs     []string
	ifNotExists bool
}

func topicsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "topics",
		Short:   "List, describe, create, grow or delete topics",
		Example: "  kbench topics --bootstrap-server 127.0.0.1:9092 --create --topic orders --partitions 6",
		Args:    cobra.NoArgs,
	}
	t := &topicsTool{connection: addConnection(cmd, "")}
	f := cmd.Flags()
	f.StringVar(&t.filter.Pattern, "topic", "", "the topic's `name`; except with --create, a regular expression")
	f.StringVar(&t.filter.ID, "topic-id", "", "the `id` of the topic to describe")
	f.BoolVar(&t.filter.ExcludeInternal, "exclude-internal", false, "leave out internal topics")
	f.BoolVar(&t.filter.IfExists, "if-exists", false, "do nothing if no topic matches")
	f.BoolVar(&t.ifNotExists, "if-not-exists", false, "do nothing if the topic exists")
	f.Int32Var(&t.layout.Partitions, "partitions", 0, "the `number` of partitions (default: the cluster's)")
	f.Int16Var(&t.layout.ReplicationFactor, "replication-factor", 0, "the `number` of replicas (default: the cluster's)")
	f.StringVar(&t.layout.Assignment, "replica-assignment", "", "the `brokers` of each partition, as in 1:2,2:3")
	f.StringArrayVar(&t.configs, "config", nil, "a setting of the new topic as `key=value`; may be repeated")
	f.BoolVar(&t.view.UnderReplicated, "under-replicated-partitions", false, "only partitions with a replica out of sync")
	f.BoolVar(&t.view.Unavailable, "unavailable-partitions", false, "only partitions with no leader")
	f.BoolVar(&t.view.UnderMinISR, "under-min-isr-partitions", false, "only partitions below min.insync.replicas")
	f.BoolVar(&t.view.AtMinISR, "at-min-isr-partitions", false, "only partitions exactly at min.insync.replicas")
	f.BoolVar(&t.view.WithOverrides, "topics-with-overrides", false, "only topics with settings of their own")
	ignoreFlag(cmd, "partition-size-limit-per-response")
	cmd.MarkFlagsMutuallyExclusive("replica-assignment", "replication-factor")
	addActions(cmd, t.run,
		action{"list", "list topics", nil, []string{"topic", "exclude-internal"}},
		action{"describe", "show topics with their partitions", nil, []string{
			"topic", "topic-id", "exclude-internal", "if-exists", "under-replicated-partitions", "unavailable-partitions",
			"under-min-isr-partitions", "at-min-isr-partitions", "topics-with-overrides",
		}},
		action{"create", "create a topic", []string{"topic"}, []string{"partitions", "replication-factor", "replica-assignment", "config", "if-not-exists"}},
		action{"alter", "add partitions (for settings, see 'kbench configs')", []string{"topic", "partitions"}, []string{"replica-assignment", "if-exists"}},
		action{"delete", "delete topics", []string{"topic"}, []string{"exclude-internal", "if-exists"}})
	return cmd
}

func (t *topicsTool) run(cmd *cobra.Command, action string) error {
	switch given := cmd.Flags().Changed; {
	case given("partitions") && t.layout.Partitions < 1:
		return cli.Usagef("--partitions must be 1 or more")
	case given("replication-factor") && t.layout.ReplicationFactor < 1:
		return cli.Usagef("--replication-factor must be 1 or more")
	case action == "create" && given("partitions") && given("replica-assignment"):
		return cli.Usagef("--replica-assignment gives the partitions of a new topic: leave out --partitions")
	}
	configs, err := connect.ReadProperties("", t.configs)
	if err != nil {
		return err
	}
	return t.administer(cmd, func(ctx context.Context, c admin.Cluster) error {
		switch action {
		case "list":
			return c.ListTopics(ctx, t.filter)
		case "describe":
			return c.DescribeTopics(ctx, t.filter, t.view)
		case "create":
			return c.CreateTopic(ctx, t.filter.Pattern, t.layout, configs, t.ifNotExists)
		case "alter":
			return c.GrowTopics(ctx, t.filter, t.layout)
		}
		return c.DeleteTopics(ctx, t.filter)
	})
}
