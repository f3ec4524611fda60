//go:build !interop

package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/internal/freeport"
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

// startCluster starts three nodes, with ids from 1. Here stop is a clean one.
func startCluster(t *testing.T, props map[string]string) (addresses []string, stop func(id int32)) {
	var voters [3]string
	controllers, err := freeport.Loopback(len(voters))
	check(t, err)
	for i := range voters {
		voters[i] = fmt.Sprintf("%d@%s", i+1, controllers[i])
	}
	var nodes [3]*broker.Broker
	var failures [3]error
	var wg sync.WaitGroup
	ctx := bounded(t)
	for i := range nodes {
		own := properties(fmt.Sprintf("node.id=%d listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://%s", i+1, controllers[i]),
			"controller.listener.names=CONTROLLER controller.quorum.voters="+strings.Join(voters[:], ","))
		own["log.dirs"] = t.TempDir()
		maps.Copy(own, props)
		wg.Go(func() { nodes[i], failures[i] = broker.Start(ctx, broker.Config{Properties: own}) })
	}
	wg.Wait()
	t.Cleanup(func() {
		for _, node := range nodes {
			if node != nil {
				wg.Go(func() { node.Close() })
			}
		}
		wg.Wait()
	})
	check(t, errors.Join(failures[:]...))
	for _, node := range nodes {
		addresses = append(addresses, node.Addr())
	}
	return addresses, func(id int32) { check(t, nodes[id-1].Close()) }
}
