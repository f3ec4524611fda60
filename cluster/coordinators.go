package cluster

import (
	"github.com/kbench/kbench/cluster/internal/group"
	"github.com/kbench/kbench/cluster/internal/replica"
)

func (n *Node) openCoordinators() {
	o, s := n.opts, &n.server
	s.Groups = group.New(offsetsLog{o.Env, o.Config, s.Replicas}.groupOptions(o.Logger))
}

func (n *Node) closeCoordinators() { n.server.Groups.Close() }

func (n *Node) onLeadership(l replica.Leadership) {
	if l.Leads {
		n.server.Groups.Elected(l.Partition, l.Partitions, l.Epoch)
	} else {
		n.server.Groups.Resigned(l.Partition, l.Epoch)
	}
}
