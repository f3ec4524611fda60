package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/kbench/kbench/internal/env"
)

// acceptBackoff is the pause after a failed accept, which mostly means that the
// process is out of descriptors.
const acceptBackoff = 50 * time.Millisecond

// Dial starts to connect to address.
func (e *Env) Dial(address string, h env.Handler) env.Conn {
	c := e.newConn(address, false)
	e.start(c, func() {
		dialer := net.Dialer{Timeout: e.opts.DialTimeout}
		nc, err := dialer.DialContext(c.ctx, "tcp", address)
		if err != nil {
			c.fail(err)
		} else {
			c.attach(nc.(*net.TCPConn))
		}
		c.serve(h)
	})
	return c
}

// Serve accepts connections in the background until the Env is closed, and then
// closes l.
func (e *Env) Serve(l *net.TCPListener, accept func(env.Conn) env.Handler) {
	if !e.enter() {
		_ = l.Close()
		return
	}
	closed := make(chan struct{})
	context.AfterFunc(e.ctx, func() {
		_ = l.Close()
		close(closed)
	})
	go func() {
		defer e.running.Done()
		for e.ctx.Err() == nil {
			if nc, err := l.AcceptTCP(); err == nil {
				e.adopt(nc, accept)
			} else if !errors.Is(err, net.ErrClosed) {
				time.Sleep(acceptBackoff)
			}
		}
		<-closed
	}()
}

func (e *Env) adopt(nc *net.TCPConn, accept func(env.Conn) env.Handler) {
	c := e.newConn(nc.RemoteAddr().String(), true)
	c.attach(nc)
	e.start(c, func() {
		if e.opts.IdleTimeout > 0 {
			c.closeWhenIdle(e.opts.IdleTimeout)
		}
		c.serve(accept(c))
	})
}

// start runs a connection's goroutine, unless the Env is closed.
func (e *Env) start(c *conn, run func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		c.fail(net.ErrClosed)
		return
	}
	e.conns[c] = struct{}{}
	e.running.Go(func() {
		run()
		e.mu.Lock()
		delete(e.conns, c)
		e.mu.Unlock()
	})
}

// closeWhenIdle ends the connection once it has been idle for the timeout, or
// up to a quarter longer: the data path only sets a flag, and reads no clock.
func (c *conn) closeWhenIdle(timeout time.Duration) {
	const looks = 4
	idle := 0
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idleTimer = time.AfterFunc(timeout/looks, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if idle++; c.active.Swap(false) {
			idle = 0
		}
		if idle == looks {
			c.failLocked(fmt.Errorf("the connection was idle for %v", timeout))
		} else if c.err == nil {
			c.idleTimer.Reset(timeout / looks)
		}
	})
}
