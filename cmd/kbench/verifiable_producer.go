package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/connect"
	"github.com/kbench/kbench/cmd/kbench/internal/verifiable"
)

func verifiableProducerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verifiable-producer",
		Short:   "Send numbered records and print the fate of each as JSON",
		Example: "  kbench verifiable-producer --bootstrap-server 127.0.0.1:9092 --topic numbers --max-messages 1000",
		Args:    cobra.NoArgs,
	}
	var p verifiable.Producer
	conn := addConnection(cmd, "")
	f := cmd.Flags()
	f.StringVar(&p.Topic, "topic", "", "the topic's `name`")
	f.Int64Var(&p.MaxMessages, "max-messages", -1, "stop after this `number` of records")
	f.Int64Var(&p.Throughput, "throughput", -1, "at most this `number` of records a second")
	f.Int64Var(&p.RepeatingKeys, "repeating-keys", 0, "give records the keys from 0 to this `number`, exclusive, in turn")
	f.Int64Var(&p.CreateTimeMs, "message-create-time", -1, "the first record's timestamp, in `ms` since 1970")
	prefix := f.Int("value-prefix", 0, "start each value with this `number` and a dot")
	conn.propertyFlag(cmd, "acks", "acks", "the `acks` to wait for: -1, 1 or 0")
	aliasFlags(cmd, map[string]string{"producer.config": "command-config", "broker-list": "bootstrap-server"})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := exactlyOne(cmd, "topic"); err != nil {
			return err
		}
		if f.Changed("value-prefix") {
			p.ValuePrefix = strconv.Itoa(*prefix) + "."
		}
		props, err := conn.properties()
		if err != nil {
			return err
		}
		// As in Kafka's tool, a failure is reported and not retried, unless
		// idempotence, which needs retries, is asked for.
		if props["enable.idempotence"] != "true" {
			props.Default("retries", "0")
		}
		client, err := connect.Dial(cmd.Context(), connect.Producer, props, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer client.Close()
		return p.Run(cmd.Context(), client, verifiable.NewEvents(cmd.OutOrStdout()))
	}
	return cmd
}
