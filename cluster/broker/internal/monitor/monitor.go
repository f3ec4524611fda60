// Package monitor serves a node's metrics and health over HTTP.
//
// Requests and syncs are counted as they happen. Everything else is read from
// the node when a scrape asks, so an idle partition costs nothing in between.
// No label names a partition or a client.
package monitor

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/kbench/kbench/internal/observe"
)

// The port has no authentication, so what a visitor can take is bounded.
const (
	maxConnections = 64
	maxScrapes     = 4
	maxHeaderBytes = 16 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 90 * time.Second
)

// A Node is what is watched.
type Node interface {
	// Standing says why the node should get no clients, or returns nil.
	Standing() error
	// Stats calls done once, after a bounded wait.
	Stats(done func(*observe.Stats))
}

// A Phase is how far the driver has got with the node.
type Phase int32

// The phases, in their order.
const (
	Starting Phase = iota
	Serving
	Stopping
	Failed
)

// A Monitor is the metrics of one node, and their server.
type Monitor struct {
	*Events
	server  *http.Server
	socket  net.Listener
	node    atomic.Pointer[Node]
	phase   atomic.Int32
	stopped chan struct{}
}

// Listen starts to serve. Debug, unless nil, gets the paths under /debug/.
func Listen(address string, debug http.Handler, logger *slog.Logger) (*Monitor, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the metrics listener: %w", err)
	}
	m := &Monitor{Events: newEvents(), socket: socket, stopped: make(chan struct{})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.collectors()...)
	registry.MustRegister(newReader(m), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	errorLog := slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	}))
	mux.Handle("GET /healthz", probe(m.health))
	mux.Handle("GET /readyz", probe(m.readiness))
	if debug != nil {
		mux.Handle("/debug/", debug)
	}
	m.server = &http.Server{
		Handler: mux, ErrorLog: errorLog, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	go func() {
		defer close(m.stopped)
		if err := m.server.Serve(netutil.LimitListener(socket, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("metrics are no longer served", "error", err)
		}
	}()
	return m, nil
}

// Addr returns the address that is bound.
func (m *Monitor) Addr() *net.TCPAddr { return m.socket.Addr().(*net.TCPAddr) }

// Watch gives the monitor its node, once that is open.
func (m *Monitor) Watch(n Node) { m.node.Store(&n) }

// Enter moves on to a phase, and never back. Serving follows Watch.
func (m *Monitor) Enter(next Phase) {
	for {
		now := m.phase.Load()
		if Phase(now) >= next || m.phase.CompareAndSwap(now, int32(next)) {
			return
		}
	}
}

// Close ends the server and its connections.
func (m *Monitor) Close() error {
	err := m.server.Close()
	<-m.stopped
	return err
}

var errFailed = errors.New("failed; see the log")

// health fails only when a restart is the cure. Waiting for other nodes is no
// such case, and neither is a long recovery.
func (m *Monitor) health() error {
	if Phase(m.phase.Load()) == Failed {
		return errFailed
	}
	return nil
}

func (m *Monitor) readiness() error {
	switch Phase(m.phase.Load()) {
	case Starting:
		return errors.New("starting")
	case Stopping:
		return errors.New("shutting down")
	case Failed:
		return errFailed
	}
	return (*m.node.Load()).Standing()
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
