package peers

import "context"

// StartKbench starts a cluster of "kbench serve" processes from the given
// binary, and returns when every node is ready.
func StartKbench(ctx context.Context, binary string, cfg Config) (*Cluster, error) {
	return start(ctx, product{
		name:        "kbench",
		readyMarker: "kbench ready on ",
		metricsFlag: "--metrics-listen",
		command:     func(propertiesFile string) []string { return []string{binary, "serve", propertiesFile} },
	}, cfg)
}
