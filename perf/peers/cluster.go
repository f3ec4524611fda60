// Package peers runs brokers as child processes on loopback: Apache Kafka,
// fetched with Maven, and kbench. Each node is a process of its own, so that it
// can be stopped, killed and measured alone.
//
// The caller owes a Close for every cluster. On Linux the nodes also die with
// the process that started them.
package peers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/magiconair/properties"

	"github.com/kbench/kbench/internal/freeport"
)

// Config describes a cluster. The zero value is one node with its defaults.
type Config struct {
	// Nodes is the number of brokers. The first three are also controllers;
	// with fewer than three, only the first is.
	Nodes int
	// Dir is where the cluster makes its own folder, which Close deletes.
	// Empty means the system's temporary folder.
	Dir string
	// Overrides are server properties for every node.
	Overrides map[string]string
}

// A Cluster is a set of running nodes.
type Cluster struct {
	// Nodes[i] has the node id i+1.
	Nodes []*Node

	dir string
}

// Addrs returns each node's address for clients.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addrs[i] = n.Addr
	}
	return addrs
}

// Bootstrap returns the addresses as a value for bootstrap.servers.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// Close kills the nodes and deletes their data.
func (c *Cluster) Close() error {
	for _, n := range c.Nodes {
		n.Kill()
	}
	return os.RemoveAll(c.dir)
}

// A product is what differs between Kafka and kbench.
type product struct {
	name        string
	readyMarker string
	// loneController is whether a single node needs a controller listener.
	loneController bool
	defaults       map[string]string
	command        func(propertiesFile string) []string
	// prepare, if set, runs once for each node before its first start.
	prepare func(ctx context.Context, propertiesFile string) error
}

func start(ctx context.Context, p product, cfg Config) (*Cluster, error) {
	dir, err := os.MkdirTemp(cfg.Dir, p.name+"-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err = c.layOut(p, cfg); err == nil {
		err = c.startAll(ctx, p)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// layOut chooses ports and writes each node's properties.
func (c *Cluster) layOut(p product, cfg Config) error {
	count := max(cfg.Nodes, 1)
	addrs, err := freeport.Loopback(2 * count)
	if err != nil {
		return err
	}
	voters := make([]string, 1)
	if count >= 3 {
		voters = make([]string, 3)
	}
	for i := range voters {
		voters[i] = fmt.Sprintf("%d@%s", i+1, addrs[count+i])
	}
	for i := range count {
		base, err := filepath.Abs(filepath.Join(c.dir, fmt.Sprintf("node-%d", i+1)))
		if err != nil {
			return err
		}
		n := &Node{
			ID: int32(i + 1), Addr: addrs[i], DataDir: base, LogFile: base + ".log",
			name: p.name, readyMarker: p.readyMarker, propertiesFile: base + ".properties",
		}
		n.command = p.command(n.propertiesFile)
		props := map[string]string{
			"node.id":              strconv.Itoa(i + 1),
			"log.dirs":             n.DataDir,
			"listeners":            "PLAINTEXT://" + n.Addr,
			"advertised.listeners": "PLAINTEXT://" + n.Addr,
		}
		if count > 1 || p.loneController {
			props["process.roles"] = "broker"
			props["controller.listener.names"] = "CONTROLLER"
			props["inter.broker.listener.name"] = "PLAINTEXT"
			props["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
			props["controller.quorum.voters"] = strings.Join(voters, ",")
			if i < len(voters) {
				props["process.roles"] = "broker,controller"
				props["listeners"] += ",CONTROLLER://" + addrs[count+i]
			}
		}
		maps.Copy(props, p.defaults)
		maps.Copy(props, cfg.Overrides)
		if err := writeProperties(n.propertiesFile, props); err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, n)
	}
	return nil
}

// startAll starts the nodes together, since none is ready without a quorum,
// and gives up on all of them at the first failure.
func (c *Cluster) startAll(ctx context.Context, p product) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	each := func(step func(*Node) error) {
		var group sync.WaitGroup
		for _, n := range c.Nodes {
			group.Go(func() {
				if err := step(n); err != nil {
					fail(err)
				}
			})
		}
		group.Wait()
	}
	if p.prepare != nil {
		each(func(n *Node) error { return p.prepare(ctx, n.propertiesFile) })
	}
	if ctx.Err() == nil {
		each(func(n *Node) error { return n.Start(ctx) })
	}
	return context.Cause(ctx)
}

func writeProperties(path string, values map[string]string) error {
	props := properties.NewProperties()
	props.DisableExpansion = true
	for key, value := range values {
		if _, _, err := props.Set(key, value); err != nil {
			return err
		}
	}
	props.Sort()
	var text strings.Builder
	if _, err := props.Write(&text, properties.ISO_8859_1); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
