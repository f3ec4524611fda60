package broker

import (
	"fmt"
	"log/slog"

	"github.com/kbench/kbench/cluster/broker/internal/monitor"
	"github.com/kbench/kbench/internal/env"
)

func (b *Broker) openMonitor(c Config, logger *slog.Logger) (err error) {
	if c.MetricsListen == "" {
		if c.DebugHandler != nil {
			return fmt.Errorf("%w: a DebugHandler needs MetricsListen", ErrConfig)
		}
		return nil
	}
	if b.monitor, err = monitor.Listen(c.MetricsListen, c.DebugHandler, logger); err != nil {
		return err
	}
	logger.Info("serving metrics", "address", b.MetricsAddr())
	if c.DebugHandler != nil && !b.monitor.Addr().IP.IsLoopback() {
		logger.Warn("whoever reaches the metrics address can profile this process", "address", b.MetricsAddr())
	}
	return nil
}

// MetricsAddr returns the host and port of the metrics, or "" if there are none.
func (b *Broker) MetricsAddr() string {
	if b.monitor == nil {
		return ""
	}
	return b.monitor.Addr().String()
}

func (b *Broker) enter(phase monitor.Phase) {
	if b.monitor != nil {
		b.monitor.Enter(phase)
	}
}

// countRefusals returns a listener's transport.Policy.OnRefuse.
func (b *Broker) countRefusals(listener string) func(reason string) {
	if b.monitor == nil {
		return nil
	}
	return func(reason string) { b.monitor.Refused(listener, reason) }
}

// accept hands a connection to the node.
func (b *Broker) accept(listener string, conn env.Conn) env.Handler {
	handler := b.node.Accept(listener, conn)
	if b.monitor == nil {
		return handler
	}
	return b.monitor.Connected(listener, handler)
}
