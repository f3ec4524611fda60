//go:build !interop

package client_test

import (
	"context"

	"github.com/kbench/kbench/cluster/broker"
)

// startBroker starts the kbench that the tests share. With the tag interop the
// same tests run against Apache Kafka.
func startBroker(dir string, props map[string]string) (address string, stop func() error, err error) {
	props["listeners"], props["log.dirs"] = "PLAINTEXT://127.0.0.1:0", dir
	b, err := broker.Start(context.Background(), broker.Config{Properties: props})
	if err != nil {
		return "", nil, err
	}
	return b.Addr(), b.Close, nil
}
