// Package faultproxy puts a network that can fail between real nodes on loopback.
//
// Each listener of a node gets a proxy in front of it. A proxy tells who is
// calling from the client id of a connection's first request, so one advertised
// address serves all callers. A cut link stalls, as TCP does, and loses nothing.
package faultproxy

import (
	"context"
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

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced at every change
	cut         map[link]bool
	fetchDelays map[int32]time.Duration
}

// A link is one direction between two nodes.
type link struct{ from, to int32 }

// New returns a network in which everything works.
func New() *Network {
	n := &Network{changed: make(chan struct{}), cut: map[link]bool{}, fetchDelays: map[int32]time.Duration{}}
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

// Cut stalls what one node sends to another. The other direction goes on.
func (n *Network) Cut(from, to int32) { n.change(func() { n.cut[link{from, to}] = true }) }

// DelayFetches holds each of a follower's fetches for the given time, and leaves
// its heartbeats alone.
func (n *Network) DelayFetches(follower int32, delay time.Duration) {
	n.change(func() { n.fetchDelays[follower] = delay })
}

// Heal removes every cut and delay.
func (n *Network) Heal() {
	n.change(func() {
		clear(n.cut)
		clear(n.fetchDelays)
	})
}

// pass waits until bytes that were read just now may cross a link. It reports
// false if ctx ends first.
func (n *Network) pass(ctx context.Context, l link, isFetch bool) bool {
	for arrived := time.Now(); ; {
		n.mu.Lock()
		cut, delay, changed := n.cut[l], n.fetchDelays[l.from], n.changed
		n.mu.Unlock()
		var due <-chan time.Time
		if !cut {
			wait := delay - time.Since(arrived)
			if !isFetch || wait <= 0 {
				return true
			}
			due = time.After(wait)
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
			return false
		}
	}
}
