package replica

import (
	"github.com/kbench/kbench/cluster/internal/txn/gate"
	"github.com/kbench/kbench/engine"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/wire"
)

// WriteMarker ends a producer's transaction, and calls done once that is
// committed. The leader epoch keeps a late marker from a leader that has not
// seen the attempts after it.
func (p *Partition) WriteMarker(epoch record.LeaderEpoch, m gate.Marker, deadline env.Instant, done func(wire.Code)) {
	c, at := &callback{done: func(r Result) { done(r.Code) }}, p.set.moment()
	batch := record.NewMarker(m.ID, m.Epoch, m.Marker, at.WallMs)
	p.step(func(out *env.Effects) {
		if c.result.Code = p.checkLeader(epoch); c.result.Code == wire.None {
			p.tidyKeeper()
			c.result.Code = p.leader.transactions.keeper.Admit(m, p.logged(m.ID))
		}
		if c.result.Code != wire.None || !p.appendAs(epoch, at, []Write{{Batch: batch, AcksAll: true, Deadline: deadline, Waiter: c}}, out) {
			out.Add(c.Notify)
		}
	})
}

// tidyKeeper drops expired producers each time that the keeper has doubled.
func (p *Partition) tidyKeeper() {
	if t := &p.leader.transactions; t.keeper.Len() > t.tidyAt {
		t.keeper.Retain(func(id int64) bool { return p.logged(id) != gate.NotLogged })
		t.tidyAt = 2 * t.keeper.Len()
	}
}

func (p *Partition) logged(producerID int64) gate.Logged {
	info, ok := p.log.Producer(producerID)
	if !ok {
		return gate.NotLogged
	}
	return gate.Logged{Epoch: info.Epoch, CoordinatorEpoch: info.CoordinatorEpoch, Open: info.InTransaction}
}

// Producers answers DescribeProducers, on a follower too.
func (p *Partition) Producers() ([]engine.ProducerInfo, wire.Code) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if code := p.checkEpoch(NoEpoch); code != wire.None {
		return nil, code
	}
	return p.log.Producers(), wire.None
}
