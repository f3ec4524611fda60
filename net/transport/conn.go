package transport

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kbench/kbench/internal/env"
)

const (
	// closeTimeout bounds the writing that Close still allows.
	closeTimeout = 2 * time.Second
	// maxQueuedBytes is how far an accepted connection's replies may run ahead
	// of its reader before its requests are left unread.
	maxQueuedBytes = 4 << 20
)

// A conn is one TCP connection.
type conn struct {
	env      *Env
	address  string
	accepted bool
	ctx      context.Context // ends with the connection
	cancel   context.CancelFunc
	active   atomic.Bool

	mu        sync.Mutex
	changed   sync.Cond // the reader waits here for pauses and full queues to end
	tcp       *net.TCPConn
	socket    *socket // nil until connected
	idleTimer *time.Timer
	err       error // why the connection ended
	closing   bool
	paused    bool
	queue     []env.Chunk
	queued    int64 // bytes in queue and in flight
	// While writing is set, one goroutine owns flight and the socket's writing
	// side, and it takes the queue before it leaves.
	writing bool
	flight  flight
}

func (e *Env) newConn(address string, accepted bool) *conn {
	c := &conn{env: e, address: address, accepted: accepted}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.changed.L = &c.mu
	return c
}

// attach gives the connection its socket and writes what was sent before.
func (c *conn) attach(tcp *net.TCPConn) {
	// Buffer sizes are hints: a refusal leaves the kernel's own.
	if n := c.env.opts.SendBufferBytes; n > 0 {
		_ = tcp.SetWriteBuffer(n)
	}
	if n := c.env.opts.ReceiveBufferBytes; n > 0 {
		_ = tcp.SetReadBuffer(n)
	}
	s, err := newSocket(tcp, &c.env.sendfile)
	c.mu.Lock()
	if c.err != nil || err != nil {
		_ = tcp.Close()
		c.failLocked(err)
		c.mu.Unlock()
		return
	}
	c.tcp, c.socket, c.writing = tcp, s, true
	c.flushAndUnlock(false)
}

func (c *conn) RemoteAddress() string { return c.address }

func (c *conn) SetPaused(paused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paused = paused
	c.changed.Signal()
}

func (c *conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !c.writing:
		c.failLocked(net.ErrClosed)
	case !c.closing:
		c.closing = true
		_ = c.tcp.SetWriteDeadline(time.Now().Add(closeTimeout)) // fails only when closed
	}
}

func (c *conn) Abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tcp != nil {
		_ = c.tcp.SetLinger(0) // fails only when closed
	}
	c.failLocked(net.ErrClosed)
}

func (c *conn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failLocked(err)
}

// failLocked ends the connection. The first reason stands.
func (c *conn) failLocked(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	c.cancel()
	c.changed.Signal()
	if c.idleTimer != nil {
		c.idleTimer.Stop()
	}
	if c.tcp != nil {
		_ = c.tcp.Close()
	}
	if !c.writing {
		c.dropQueue()
	}
}

// awaitTurn blocks while frames may not be delivered, and reports whether the
// connection still takes any.
func (c *conn) awaitTurn() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && (c.closing || c.paused || c.accepted && c.queued > maxQueuedBytes) {
		c.changed.Wait()
	}
	return c.err == nil
}
