package replica

import (
	"slices"
	"sync"

	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/cluster/internal/peer"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/internal/rules"
)

// inSync reports whether a follower has caught up within the lag limit.
func (p *Partition) inSync(f *progress, now env.Instant) bool {
	return f.caughtUp && now.Sub(f.caughtUpAt) <= p.set.Config.ReplicaLagTimeMax
}

// mayJoin reports whether the controller would admit the follower.
func (p *Partition) mayJoin(f *progress) bool {
	b := p.set.image.Load().Broker(f.id)
	if b == nil || b.Fenced || slices.Contains(p.state.Offline, f.id) {
		return false
	}
	return b.Epoch == f.brokerEpoch || !p.set.Rules.On(rules.FenceBrokerEpoch)
}

// growISR proposes a follower that holds everything that can be committed.
func (p *Partition) growISR(now env.Instant, out *env.Effects) {
	l := p.leader
	if l.proposal != nil || len(p.state.ISR) == len(p.state.Replicas) {
		return
	}
	needed := p.highWatermark
	if p.set.Rules.On(rules.JoinAtEpochStart) {
		needed = max(needed, l.epochStart)
	}
	for _, f := range l.followers {
		f.refresh(p.log.End())
		alive := f.fetched && now.Sub(f.fetchedAt) <= p.set.Config.ReplicaLagTimeMax/2
		if alive && f.end >= needed && !slices.Contains(p.state.ISR, f.id) && p.mayJoin(f) {
			f.caughtUp, f.caughtUpAt = true, now
			p.propose(append(slices.Clip(p.state.ISR), f.id), f.brokerEpoch, out)
			return
		}
	}
}

// shrinkISR proposes to drop the followers that lag. One that holds the whole
// log holds nothing up, and is left to the controller's sessions.
func (p *Partition) shrinkISR(now env.Instant, out *env.Effects) {
	l := p.leader
	if l.proposal != nil {
		return
	}
	var lagging []meta.BrokerID
	for _, f := range l.followers {
		atEnd := f.fetched && f.end == p.log.End()
		if !atEnd && !p.inSync(f, now) && slices.Contains(p.state.ISR, f.id) {
			lagging = append(lagging, f.id)
		}
	}
	if lagging != nil {
		p.logger().Info("followers lag and leave the ISR", "brokers", lagging)
		p.propose(meta.Without(p.state.ISR, lagging...), 0, out)
	}
}

// checkLag is the periodic look at what only the passing of time changes.
func (p *Partition) checkLag(now env.Instant, out *env.Effects) {
	if p.leader == nil || len(p.leader.followers) == 0 {
		return
	}
	p.shrinkISR(now, out)
	p.growISR(now, out)
	if p.leader.heldBack {
		p.advanceHighWatermark(out)
		p.changed(out)
	}
}

func (p *Partition) propose(isr []meta.BrokerID, joiner meta.BrokerEpoch, out *env.Effects) {
	p.leader.proposal = &peer.ISRProposal{PartitionID: p.id, Epoch: p.state.Epoch, ISR: isr, JoinerEpoch: joiner}
	p.report()
	p.set.proposer.add(p)
	out.Add(p.set.proposer.send)
}

// A proposer sends the open proposals of all partitions together, again and
// again until the metadata has closed them.
type proposer struct {
	set   *Set
	timer env.Timer

	mu      sync.Mutex // may be taken under a partition's lock
	open    []*Partition
	fresh   bool // a proposal has not been sent yet
	sending bool
}

func (pr *proposer) add(p *Partition) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	pr.open, pr.fresh = append(pr.open, p), true
}

func (pr *proposer) resend() {
	pr.mu.Lock()
	pr.fresh = len(pr.open) > 0
	pr.mu.Unlock()
	pr.send()
}

func (pr *proposer) send() {
	pr.mu.Lock()
	if pr.sending || !pr.fresh {
		pr.mu.Unlock()
		return
	}
	candidates := pr.open
	pr.open, pr.fresh, pr.sending = nil, false, true
	pr.mu.Unlock()

	req := &peer.AlterISR{Broker: pr.set.Config.NodeID}
	var open []*Partition
	seen := map[*Partition]bool{}
	for _, p := range candidates {
		p.mu.Lock()
		if p.leader != nil && p.leader.proposal != nil && !seen[p] {
			seen[p], open, req.Proposals = true, append(open, p), append(req.Proposals, *p.leader.proposal)
		}
		p.mu.Unlock()
	}
	sent := func(*peer.Response) {
		pr.mu.Lock()
		if pr.open, pr.sending = append(open, pr.open...), false; len(pr.open) > 0 {
			pr.timer.Reset(pr.set.Config.BrokerHeartbeatInterval / 2)
		}
		pr.mu.Unlock()
		pr.send()
	}
	if len(open) == 0 {
		sent(nil)
		return
	}
	pr.set.Controller.Call(&peer.Request{AlterISR: req}, sent)
}
