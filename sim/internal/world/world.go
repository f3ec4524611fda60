// Package world is a network of machines that exists on one thread and follows
// from one seed.
//
// Each process gets an env.Env with its host's clock, and connections that
// behave like TCP. Nothing here knows Kafka. The same seed and the same calls
// give the same events in the same order, which Hash sums up.
package world

import (
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"time"
)

// Options shape a World. Durations are upper bounds of random draws.
type Options struct {
	Seed uint64
	// Latency is the usual one-way delay of the network.
	Latency time.Duration
	// Jitter is how long a follow-up effect may wait. With none, effects run
	// at once and in order.
	Jitter time.Duration
	// DiskLatency is the usual time of a background job.
	DiskLatency time.Duration
	// OnFrame, if set, sees every frame as it is delivered.
	OnFrame func(to *Conn, frame []byte)
}

// A World holds the hosts, the network between them and the true time.
type World struct {
	opts      Options
	now       time.Duration
	queue     queue
	events    int64
	hash      uint64
	hosts     []*Host
	listeners map[string]*listener
	faults    []*LinkFault
	stalled   []*Conn
	buffers   []*buffer
	frames    [][]byte
	exits     []func() // to run at the end of this event
	err       error
}

// New returns an empty world at time zero.
func New(opts Options) *World {
	return &World{opts: opts, listeners: map[string]*listener{}, hash: opts.Seed}
}

// Now returns the true time, which no process can read.
func (w *World) Now() time.Duration { return w.now }

// Latency returns the usual one-way delay of the network.
func (w *World) Latency() time.Duration { return w.opts.Latency }

// Events returns how many events have run.
func (w *World) Events() int64 { return w.events }

// Hash sums up the time and owner of every event and every byte delivered.
func (w *World) Hash() uint64 { return w.hash }

// After runs fn after d of true time, outside any process.
func (w *World) After(d time.Duration, fn func()) { w.schedule(d, nil, fn) }

// Step runs the next event and reports whether there was one. After a panic it
// runs no more; see Err.
func (w *World) Step() bool {
	if w.err != nil || w.queue.empty() {
		return false
	}
	var owner *Process
	var fn func()
	w.now, owner, fn = w.queue.pop()
	w.events++
	w.mix(uint64(w.now))
	switch {
	case owner == nil:
		w.call(nil, fn)
	case owner.paused && !owner.dead:
		owner.held = append(owner.held, fn)
	case !owner.dead:
		w.call(owner, fn)
	}
	for len(w.exits) > 0 {
		exit := w.exits[0]
		w.exits = w.exits[1:]
		w.call(nil, exit)
	}
	return true
}

// Err returns the panic that stopped the world, if one did.
func (w *World) Err() error { return w.err }

// A PanicError is a panic of simulated code.
type PanicError struct {
	Host, Value, Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("%s: %s", e.Host, e.Value) }

// call runs fn as code of the given process, or of none.
func (w *World) call(p *Process, fn func()) {
	defer func() {
		// A process that died in mid-step runs on to the end of that step, with
		// every operation failing. What it does then never happened.
		if value := recover(); value != nil && w.err == nil && (p == nil || !p.dead) {
			host := "the simulator"
			if p != nil {
				host = p.host.name
			}
			w.err = &PanicError{Host: host, Value: fmt.Sprint(value), Stack: string(debug.Stack())}
		}
	}()
	if p != nil {
		w.mix(p.host.id)
	}
	fn()
}

func (w *World) schedule(d time.Duration, owner *Process, fn func()) {
	w.queue.push(w.now+d, owner, fn)
}

func (w *World) mix(v uint64) {
	w.hash = (w.hash ^ v) * 0x9e3779b97f4a7c15
	w.hash ^= w.hash >> 29
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (w *World) mixBytes(b []byte) { w.mix(uint64(crc32.Checksum(b, castagnoli))) }
