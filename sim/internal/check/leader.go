package check

import (
	"slices"
	"time"

	"github.com/kbench/kbench/internal/observe"
)

// A report is the most that a follower has proven to a leader in one epoch.
type report struct{ brokerEpoch, offset int64 }

type reporter struct{ follower, leaderEpoch int32 }

// FetchReceived keeps a follower's claim, if its log matches the leader's.
func (n *Node) FetchReceived(id observe.PartitionID, f observe.FollowerFetch) {
	c := n.checker
	r := c.partition(id).replicas[n.id]
	if n.deaf() || f.Offset < 0 || f.Offset > r.end() {
		return
	}
	if f.Offset > 0 && f.LastFetchedEpoch >= 0 && r.log[f.Offset-1].epoch != f.LastFetchedEpoch {
		return
	}
	if r.reports == nil {
		r.reports = map[reporter]report{}
	}
	from := reporter{f.Broker, f.LeaderEpoch}
	old := r.reports[from]
	r.reports[from] = report{max(old.brokerEpoch, f.BrokerEpoch), max(old.offset, f.Offset)}
}

// proven returns what a follower has reported in the leader's present epoch.
func (r *replica) proven(follower int32) (report, bool) {
	rep, ok := r.reports[reporter{follower, r.state.LeaderEpoch}]
	return rep, ok
}

// ReplicaChanged judges a broker's belief about a partition.
func (n *Node) ReplicaChanged(id observe.PartitionID, s observe.Replica) {
	c := n.checker
	p := c.partition(id)
	r := p.replicas[n.id]
	if n.deaf() || !r.open {
		return
	}
	old := r.state
	s.ISR, s.MaximalISR, s.ProposedISR = keep(old.ISR, s.ISR), keep(old.MaximalISR, s.MaximalISR), keep(old.ProposedISR, s.ProposedISR)
	r.state = s
	if s.LogEnd != r.end() || s.HighWatermark > s.LogEnd {
		c.Fail("H1", "%v: broker %d has high watermark %d and log end %d, with records up to %d", p, n.id, s.HighWatermark, s.LogEnd, r.end())
		return
	}
	if s.LeaderEpoch < old.LeaderEpoch {
		c.Fail("I1", "%v: broker %d goes back from leader epoch %d to %d", p, n.id, old.LeaderEpoch, s.LeaderEpoch)
	}
	r.durable = max(r.durable, min(s.SyncedEnd, r.end()))
	if s.Leads {
		c.checkLeader(r, old)
	} else if hw := s.HighWatermark; hw > s.LogStart && !r.log[hw-1].committed {
		c.Fail("L2", "%v: follower %d has high watermark %d, but its offset %d of epoch %d was never committed", p, n.id, hw, hw-1, r.log[hw-1].epoch)
	}
	if s.LogStart > r.start {
		c.checkStart(r, s.LogStart)
	}
}

// keep returns a copy of next, or old if that is the same.
func keep(old, next []int32) []int32 {
	if slices.Equal(old, next) && (old == nil) == (next == nil) {
		return old
	}
	return slices.Clone(next)
}

func (c *Checker) checkLeader(r *replica, old observe.Replica) {
	p, s := r.partition, r.state
	if leader, ok := p.leaders[s.LeaderEpoch]; !ok || leader != r.node {
		c.Fail("I1", "%v: broker %d acts as the leader of epoch %d, which the controller did not give it", p, r.node, s.LeaderEpoch)
	}
	if s.LogStart > s.LastStable || s.LastStable > s.HighWatermark {
		c.Fail("H1", "%v: leader %d has log start %d, last stable offset %d and high watermark %d", p, r.node, s.LogStart, s.LastStable, s.HighWatermark)
	}
	in := p.eraOf(s.LeaderEpoch)
	sameTerm := old.Leads && old.LeaderEpoch == s.LeaderEpoch
	if !sameTerm {
		r.epochStart = r.end()
		if in.winner == r.node {
			c.checkEligibleHoldAll(p)
			in.winner = 0
		}
	}
	if !sameTerm || s.ProposedISR != nil || old.ProposedISR != nil || !slices.Equal(s.ISR, old.ISR) {
		r.quietSince = c.opts.Now()
	}
	if old.Leads && s.HighWatermark < old.HighWatermark {
		c.Fail("H4", "%v: the high watermark of leader %d falls from %d to %d", p, r.node, old.HighWatermark, s.HighWatermark)
	}
	// A new leader may bring a high watermark from before an election that cut
	// the committed log. Those records were committed once, and are so again.
	inherited := !sameTerm && (s.HighWatermark == 0 || r.log[s.HighWatermark-1].committed)
	if !inherited && (!sameTerm || s.HighWatermark > old.HighWatermark) {
		c.checkAdvance(r)
	}
	if common := min(s.HighWatermark, in.end()); common > s.LogStart && r.log[common-1] != in.log[common-1] {
		c.Fail("L2", "%v: leader %d has high watermark %d, but its offset %d is not the committed one", p, r.node, s.HighWatermark, common-1)
	}
	if s.HighWatermark > in.end() && c.violation == nil {
		c.commit(in, r, s.HighWatermark)
	}
	c.checkLastStable(r, in)
	if s.ProposedISR != nil && (!sameTerm || s.PartitionEpoch != old.PartitionEpoch || !slices.Equal(s.ProposedISR, old.ProposedISR)) {
		c.checkProposal(r)
	}
	c.checkMaximalISR(r)
}

// checkAdvance is H2.
func (c *Checker) checkAdvance(r *replica) {
	p, s := r.partition, r.state
	if len(s.ISR) < s.MinISR {
		c.Fail("H2", "%v: leader %d moves the high watermark to %d with the ISR %v under its minimum of %d", p, r.node, s.HighWatermark, s.ISR, s.MinISR)
	}
	for _, set := range [...][]int32{s.ISR, s.MaximalISR} {
		for _, node := range set {
			if rep, _ := r.proven(node); node != r.node && rep.offset < s.HighWatermark {
				c.Fail("H2", "%v: leader %d moves the high watermark to %d, but broker %d has shown only %d matching records in epoch %d",
					p, r.node, s.HighWatermark, node, rep.offset, s.LeaderEpoch)
			}
		}
	}
}

// checkProposal is the leader's half of I4.
func (c *Checker) checkProposal(r *replica) {
	p, s := r.partition, r.state
	subject := r.node
	for _, node := range s.ProposedISR {
		if contains(s.ISR, node) {
			continue
		}
		subject = node
		rep, ok := r.proven(node)
		if !ok || rep.offset < s.HighWatermark || rep.offset < r.epochStart {
			c.Fail("I4", "%v: leader %d proposes broker %d, which has shown %d records in epoch %d; the high watermark is %d and the epoch starts at %d",
				p, r.node, node, rep.offset, s.LeaderEpoch, s.HighWatermark, r.epochStart)
		}
		if follower := p.replicas[node]; s.LeaderEpoch >= follower.proposedIn {
			follower.proposedIn, follower.proposedWith = s.LeaderEpoch, rep.brokerEpoch
		}
	}
	c.note(ISRProposals, subject, p, "leader %d proposes the ISR %v", r.node, s.ProposedISR)
}

// checkMaximalISR is I3.
func (c *Checker) checkMaximalISR(r *replica) {
	p, s := r.partition, r.state
	if p.deleted || !s.Leads || s.LeaderEpoch != p.meta.LeaderEpoch || len(s.ISR) < s.MinISR {
		return
	}
	for _, set := range [...][]int32{p.meta.ISR, p.meta.ELR} {
		for _, node := range set {
			if !contains(s.MaximalISR, node) {
				c.Fail("I3", "%v: leader %d counts %v, but the controller has ISR %v and ELR %v", p, r.node, s.MaximalISR, p.meta.ISR, p.meta.ELR)
			}
		}
	}
}

// CheckLag is the last part of I4: a leader does not put up with a follower that
// stays behind. The bound leaves room for clock drift and for a periodic check.
// Call it a few times per replica.lag.time.max.ms.
func (c *Checker) CheckLag() {
	now := c.opts.Now()
	for _, p := range c.live {
		if !p.meta.HasLeader {
			continue
		}
		r := p.replicas[p.meta.Leader]
		if !r.state.Leads || r.state.ProposedISR != nil || r.state.LeaderEpoch != p.meta.LeaderEpoch || c.nodes[r.node].paused {
			continue
		}
		for _, node := range r.state.ISR {
			rep, _ := r.proven(node)
			if node == r.node || rep.offset >= r.end() {
				continue
			}
			if behind := now - max(r.log[rep.offset].writtenAt, r.quietSince, c.nodes[r.node].busySince); behind > 3*c.opts.ReplicaLag {
				c.Fail("I4", "%v: leader %d keeps broker %d in the ISR, though it has been behind for %v", p, r.node, node, behind.Round(time.Millisecond))
			}
		}
	}
}
