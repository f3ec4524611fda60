package faultproxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
)

// A Proxy stands in front of one listener of a node. Its address outlives the
// node's processes.
type Proxy struct {
	network  *Network
	node     int32
	listener net.Listener
	target   atomic.Pointer[string]
}

// Proxy starts a proxy for a node on a free loopback port. It turns callers away
// until it has a target.
func (n *Network) Proxy(node int32) (*Proxy, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{network: n, node: node, listener: l}
	context.AfterFunc(n.ctx, func() { _ = l.Close() })
	n.running.Go(func() {
		for caller, err := l.Accept(); err == nil; caller, err = l.Accept() {
			n.running.Go(func() { p.relay(caller) })
		}
	})
	return p, nil
}

// Addr returns the address to advertise.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// SetTarget names the address on which the node listens, or "" while it is down.
func (p *Proxy) SetTarget(address string) { p.target.Store(&address) }

func (p *Proxy) relay(caller net.Conn) {
	ctx, cancel := context.WithCancel(p.network.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	requests := bufio.NewReader(caller)
	from, isFetcher := identify(requests)
	if !p.network.pass(ctx, link{from, p.node}, false) {
		return
	}
	target := p.target.Load()
	if target == nil || *target == "" {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", *target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })

	// The end of a stream crosses a link like its bytes do.
	pump := func(to io.Writer, source io.Reader, l link, isFetch bool) {
		defer cancel()
		buf := make([]byte, 64<<10)
		for {
			n, readErr := source.Read(buf)
			if !p.network.pass(ctx, l, isFetch) {
				return
			}
			if _, err := to.Write(buf[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	var replies sync.WaitGroup
	replies.Go(func() { pump(caller, callee, link{p.node, from}, false) })
	pump(callee, requests, link{from, p.node}, isFetcher)
	replies.Wait()
}

var nodeClientID = regexp.MustCompile(`^(?:broker|controller)-(\d+)(-fetcher)?$`)

// identify peeks at the client id in the first request's header.
func identify(requests *bufio.Reader) (node int32, isFetcher bool) {
	const idAt = 4 + 2 + 2 + 4 + 2 // length, key, version, correlation id, the id's length
	header, err := requests.Peek(idAt)
	if err != nil {
		return Clients, false
	}
	header, _ = requests.Peek(idAt + max(int(int16(binary.BigEndian.Uint16(header[idAt-2:]))), 0)) // a cut-off id is nobody's
	match := nodeClientID.FindSubmatch(header[idAt:])
	if match == nil {
		return Clients, false
	}
	id, _ := strconv.ParseInt(string(match[1]), 10, 32)
	return int32(id), len(match[2]) > 0
}
