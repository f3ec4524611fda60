// Package faultproxy puts a network that can fail between real nodes on loopback.
//
// Each listener of a node gets a proxy in front of it. A proxy tells who is
// calling from the client id of a connection's first request, so one advertised
// address serves all callers. A cut link stalls, as TCP does, and loses nothing.
package faultproxy

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// Clients stands for every caller that is not a node.
const Clients int32 = -1

// A Network is the proxies of one cluster and the state of the links between them.
type Network struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at every change
	faults  []*Fault
	relays  map[*link]context.CancelFunc
}

// A link is one direction of a connection.
type link struct {
	from, to int32
	fetches  bool // the connection is a follower's, and this direction its answers
}

// A Fault holds up what one node sends to another. The other direction goes on.
type Fault struct {
	From, To int32
	// Delay is how long bytes are held. Zero holds them until the fault is lifted.
	Delay time.Duration
	// FetchesOnly spares all but the answers to To's replica fetches.
	FetchesOnly bool
}

// New returns a network in which everything works.
func New() *Network {
	n := &Network{changed: make(chan struct{}), relays: map[*link]context.CancelFunc{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close ends every proxy and connection.
func (n *Network) Close() {
	n.cancel()
	n.running.Wait()
}

func (n *Network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
	close(n.changed)
	n.changed = make(chan struct{})
}

// Impair puts a fault in force until lift is called, or Heal.
func (n *Network) Impair(f Fault) (lift func()) {
	n.change(func() { n.faults = append(n.faults, &f) })
	return func() {
		n.change(func() { n.faults = slices.DeleteFunc(n.faults, func(other *Fault) bool { return other == &f }) })
	}
}

// Heal lifts every fault.
func (n *Network) Heal() { n.change(func() { n.faults = nil }) }

// Reset ends every connection to or from a node.
func (n *Network) Reset(node int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l, end := range n.relays {
		if l.from == node || l.to == node {
			end()
		}
	}
}

// track lets Reset find a connection until forget is called.
func (n *Network) track(l link, end context.CancelFunc) (forget func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.relays[&l] = end
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.relays, &l)
	}
}

// holdFor returns how long the link holds bytes, and a channel that is closed
// when that may have changed.
func (n *Network) holdFor(l link) (hold time.Duration, changed <-chan struct{}) {
	const forever = 24 * 365 * time.Hour
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.faults {
		if f.From == l.from && f.To == l.to && (l.fetches || !f.FetchesOnly) {
			hold = max(hold, cmp.Or(f.Delay, forever))
		}
	}
	return hold, n.changed
}

// pass waits until bytes that were read just now may cross a link. It reports
// false if ctx ends first.
func (n *Network) pass(ctx context.Context, l link) bool {
	for arrived := time.Now(); ; {
		hold, changed := n.holdFor(l)
		wait := hold - time.Since(arrived)
		if wait <= 0 {
			return true
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return false
		}
	}
}
