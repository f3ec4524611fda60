// Package local runs a cluster on one machine, a process per broker.
package local

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/freeport"
)

const (
	maxBrokers = 64
	// From replicatedFrom brokers up there are three controllers, and topics
	// survive the loss of one broker by default.
	replicatedFrom = 3
)

// A Plan is the settings of every node of a local cluster.
type Plan struct {
	dir    string
	client config.Listener // of the first node
	shared map[string]string
	nodes  int
}

// perNodeKeys are the settings that a plan decides.
var perNodeKeys = []string{
	"node.id", "broker.id", "process.roles", "listeners", "advertised.listeners", "listener.security.protocol.map",
	"controller.listener.names", "inter.broker.listener.name", "controller.quorum.voters",
	"controller.quorum.bootstrap.servers", "log.dir", "log.dirs", "metadata.log.dir",
}

// NewPlan spreads one node's properties over several. Their data folders lie in
// its folder, and their ports follow its port.
func NewPlan(props map[string]string, nodes int) (*Plan, error) {
	if nodes < 1 || nodes > maxBrokers {
		return nil, fmt.Errorf("--brokers %d: want 1 to %d", nodes, maxBrokers)
	}
	cfg, _, err := config.ParseServer(props)
	if err != nil {
		return nil, err
	}
	p := &Plan{shared: maps.Clone(props), nodes: nodes}
	for _, l := range cfg.Listeners {
		if l.Name != cfg.ControllerListener && p.client.Name == "" {
			p.client = l
		}
	}
	if p.client.Name == "" || p.client.Port+nodes-1 > 65535 {
		return nil, fmt.Errorf("--brokers %d needs a listener for clients with as many ports from its own on", nodes)
	}
	if p.dir, err = filepath.Abs(cfg.LogDirs[0]); err != nil {
		return nil, err
	}
	if _, err := os.Stat(p.dataDir(nodes + 1)); err == nil {
		return nil, fmt.Errorf("%s holds a cluster of more than %d brokers", p.dir, nodes)
	}
	for _, key := range perNodeKeys {
		delete(p.shared, key)
	}
	if nodes >= replicatedFrom {
		for key, value := range map[string]string{"default.replication.factor": "3", "min.insync.replicas": "2"} {
			if _, set := p.shared[key]; !set {
				p.shared[key] = value
			}
		}
	}
	return p, nil
}

func (p *Plan) dataDir(id int) string { return filepath.Join(p.dir, "node"+strconv.Itoa(id)) }

// write stores each node's properties, and returns the files.
func (p *Plan) write() (files []string, err error) {
	controllers := 1
	if p.nodes >= replicatedFrom {
		controllers = replicatedFrom
	}
	addresses, err := freeport.Loopback(controllers)
	if err != nil {
		return nil, err
	}
	var voters []string
	for i, address := range addresses {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, address))
	}
	if err := os.MkdirAll(p.dir, 0o755); err != nil {
		return nil, err
	}
	for id := 1; id <= p.nodes; id++ {
		props, client := maps.Clone(p.shared), p.client
		if client.Port != 0 {
			client.Port += id - 1
		}
		props["node.id"], props["log.dirs"] = strconv.Itoa(id), p.dataDir(id)
		props["controller.listener.names"], props["controller.quorum.voters"] = "CONTROLLER", strings.Join(voters, ",")
		props["process.roles"], props["listeners"] = "broker", "PLAINTEXT://"+client.Address()
		if id <= controllers {
			props["process.roles"] += ",controller"
			props["listeners"] += ",CONTROLLER://" + addresses[id-1]
		}
		files = append(files, p.dataDir(id)+".properties")
		if err := writeProperties(files[id-1], props); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func writeProperties(path string, values map[string]string) error {
	props := properties.NewProperties()
	props.DisableExpansion = true
	for key, value := range values {
		props.MustSet(key, value)
	}
	props.Sort()
	var text strings.Builder
	if _, err := props.Write(&text, properties.UTF8); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}
