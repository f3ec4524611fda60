package world

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/kbench/kbench/internal/env"
)

type packetKind uint8

const (
	carrying packetKind = iota
	opening
	closing
	resetting
)

type packet struct {
	kind packetKind
	due  time.Duration
	// A carrying packet has either its bytes, or the chunks to read them from
	// when it arrives.
	data   *buffer
	chunks []env.Chunk
}

// A Conn is one end of a connection.
type Conn struct {
	process *Process
	remote  *Host
	port    string // of the listener
	dialed  bool
	peer    *Conn // nil until the handshake
	handler env.Handler
	accept  func(env.Conn) env.Handler // makes the handler, once the process gets to run

	out      []packet // sent and not yet arrived, from out[next]
	next     int
	arriveFn func()

	in      *buffer // arrived and not yet delivered
	ending  error   // the peer's last word, which follows in
	paused  bool
	waiting bool // a read is scheduled
	closed  bool
	stalls  int // faults that hold up what it sends
}

func (p *Process) newConn(remote *Host, port string) *Conn {
	c := &Conn{process: p, remote: remote, port: port}
	c.arriveFn = c.arrive
	p.conns = append(p.conns, c)
	return c
}

// RemoteAddress names the peer.
func (c *Conn) RemoteAddress() string {
	if c.remote == nil {
		return ""
	}
	return c.remote.name + ":" + c.port
}

// Peer returns the other end, or nil before the handshake.
func (c *Conn) Peer() *Conn { return c.peer }

// Host returns the host at this end.
func (c *Conn) Host() *Host { return c.process.host }

// Dialed reports whether this end made the connection.
func (c *Conn) Dialed() bool { return c.dialed }

// HalfOpen reports whether the other end is gone and this one was not told.
func (c *Conn) HalfOpen() bool { return !c.closed && c.peer != nil && c.peer.closed }

// Send queues the chunks. Most are copied now, like a write that the socket
// takes at once. The rest are read only on arrival, which catches a sender that
// changes a buffer or a file too early.
func (c *Conn) Send(chunks ...env.Chunk) {
	switch {
	case c.process.dead:
	case c.closed:
		release(chunks)
	case c.process.host.network.OneIn(8):
		c.transmit(packet{chunks: slices.Clone(chunks)})
	default:
		if data, err := c.copyOut(chunks); err != nil {
			c.reset(err)
		} else {
			c.transmit(packet{data: data})
		}
	}
}

// SetPaused stops or resumes the delivery of frames.
func (c *Conn) SetPaused(paused bool) {
	c.paused = paused
	if !paused && (c.in != nil || c.ending != nil) {
		c.readSoon()
	}
}

// Close ends the connection after what is queued.
func (c *Conn) Close() {
	if !c.closed && !c.process.dead {
		c.transmit(packet{kind: closing})
		c.fail(errClosed)
	}
}

// Abort resets the connection. What had already left the process still arrives.
func (c *Conn) Abort() { c.reset(errClosed) }

func (c *Conn) reset(err error) {
	if !c.closed && !c.process.dead {
		c.dropUnsent()
		c.transmit(packet{kind: resetting})
		c.fail(err)
	}
}

// fail closes this end and tells its handler.
func (c *Conn) fail(err error) {
	if c.closed {
		return
	}
	c.closed = true
	p := c.process
	p.conns = slices.DeleteFunc(p.conns, func(other *Conn) bool { return other == c })
	p.After(0, func() {
		if c.handler != nil {
			c.handler.OnClose(err)
		}
	})
}

// orphan closes the end of a process that died.
func (c *Conn) orphan(silently bool) {
	c.closed = true
	c.dropUnsent()
	if !silently {
		c.transmit(packet{kind: resetting})
	}
}

// dropUnsent forgets the first packet that is still in the sender's hands, and
// so all that follow it.
func (c *Conn) dropUnsent() {
	for i := c.next; i < len(c.out); i++ {
		if c.out[i].chunks == nil {
			continue
		}
		for j := i; j < len(c.out); j++ {
			if !c.process.dead {
				release(c.out[j].chunks)
			}
			c.out[j] = packet{kind: resetting, due: c.out[j].due}
			if c.process.dead {
				c.out[j].kind = carrying // nothing, for a host that lost power says nothing
			}
		}
		return
	}
}

func release(chunks []env.Chunk) {
	for _, chunk := range chunks {
		chunk.Release()
	}
}

func (c *Conn) copyOut(chunks []env.Chunk) (*buffer, error) {
	defer release(chunks)
	b := c.process.world.newBuffer()
	for _, chunk := range chunks {
		if chunk.File == nil {
			b.bytes = append(b.bytes, chunk.Bytes...)
			continue
		}
		start, size := len(b.bytes), int(chunk.Len)
		b.bytes = slices.Grow(b.bytes, size)[:start+size]
		if n, err := chunk.File.ReadAt(b.bytes[start:], chunk.Pos); n < size {
			b.Release()
			return nil, err
		}
	}
	return b, nil
}

func (c *Conn) transmit(p packet) {
	w := c.process.world
	p.due = w.now + w.latency(c)
	if len(c.out) == 0 {
		w.After(p.due-w.now, c.arriveFn)
	}
	c.out = append(c.out, p)
}

// arrive hands the peer every packet that is due. While out is not empty,
// exactly one call of it is scheduled or the connection is listed as stalled.
func (c *Conn) arrive() {
	w := c.process.world
	if handshake := c.out[c.next].kind == opening; w.blocked(c, handshake) {
		w.stalled = append(w.stalled, c)
		if handshake {
			w.After(dialTimeout, c.giveUpDial)
		}
		return
	}
	for ; c.next < len(c.out) && c.out[c.next].due <= w.now; c.next++ {
		c.land(&c.out[c.next])
	}
	if c.next < len(c.out) {
		w.After(c.out[c.next].due-w.now, c.arriveFn)
	} else {
		clear(c.out)
		c.out, c.next = c.out[:0], 0
	}
	if peer := c.peer; peer != nil && !peer.waiting {
		if peer.process.paused {
			peer.readSoon()
		} else if !peer.process.dead {
			w.call(peer.process, peer.read)
		}
	}
}

func (c *Conn) giveUpDial() {
	if c.peer == nil && !c.closed {
		c.dropUnsent()
		c.fail(errDialTimeout)
	}
}

func (c *Conn) land(p *packet) {
	if p.kind == opening {
		c.connect()
		return
	}
	if chunks := p.chunks; chunks != nil && c.process.dead {
		c.dropUnsent()
	} else if chunks != nil {
		var err error
		if p.data, err = c.copyOut(chunks); err != nil {
			c.out[c.next].chunks = []env.Chunk{}
			c.dropUnsent()
			c.fail(err)
		}
	}
	switch peer := c.peer; {
	case peer == nil || peer.ending != nil:
	case peer.closed:
		if p.data != nil {
			peer.transmit(packet{kind: resetting})
		}
	case p.kind == closing:
		peer.ending = io.EOF
	case p.kind == resetting:
		peer.ending = errReset
	case p.data == nil:
	case peer.in == nil:
		peer.in = p.data
	default:
		peer.in.bytes = append(peer.in.bytes, p.data.bytes...)
		p.data.Release()
	}
}

func (c *Conn) connect() {
	l := c.process.world.listeners[c.RemoteAddress()]
	if l == nil || l.process.dead || c.closed {
		c.fail(errRefused)
		return
	}
	c.peer = l.process.newConn(c.process.host, c.port)
	c.peer.peer, c.peer.accept = c, l.accept
}

func (c *Conn) readSoon() {
	if !c.waiting {
		c.waiting = true
		c.process.After(0, c.read)
	}
}

// read delivers the complete frames that have arrived, and then the end.
func (c *Conn) read() {
	c.waiting = false
	if c.closed {
		return
	}
	if c.handler == nil {
		c.handler = c.accept(c)
	}
	if c.in != nil && !c.paused {
		c.deliver()
	}
	if c.ending != nil && !c.paused {
		c.dropUnsent()
		c.fail(c.ending)
	}
}

func (c *Conn) deliver() {
	w, b := c.process.world, c.in
	frames, rest := w.frames[:0], b.bytes
	for len(rest) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if end > len(rest) {
			break
		}
		frames, rest = append(frames, rest[4:end:end]), rest[end:]
	}
	if len(frames) == 0 {
		return
	}
	w.frames, c.in = frames, nil
	if len(rest) > 0 {
		c.in = w.newBuffer()
		c.in.bytes = append(c.in.bytes, rest...)
	}
	w.mixBytes(b.bytes)
	if w.opts.OnFrame != nil {
		for _, frame := range frames {
			w.opts.OnFrame(c, frame)
		}
	}
	c.handler.OnFrames(frames, b)
	b.Release()
}
