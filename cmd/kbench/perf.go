package main

import "github.com/spf13/cobra"

func perfCommands() []*cobra.Command {
	return []*cobra.Command{benchCommand(), producerPerfCommand(), consumerPerfCommand(), e2eLatencyCommand(), ceilingProbeCommand()}
}
