package broker

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/transport"
)

type listener struct {
	name   string
	socket *net.TCPListener
}

// listen binds every listener, and completes the advertised ones.
func (b *Broker) listen(cfg *config.Server, logger *slog.Logger) error {
	ports := map[string]int{}
	for _, l := range cfg.Listeners {
		socket, err := net.Listen("tcp", l.Address())
		if err != nil {
			return fmt.Errorf("listener %s: %w", l.Name, err)
		}
		b.listeners = append(b.listeners, listener{l.Name, socket.(*net.TCPListener)})
		bound := socket.Addr().(*net.TCPAddr)
		if ports[l.Name] = bound.Port; !bound.IP.IsLoopback() {
			logger.Warn("this listener has no authentication: whoever reaches it can read, write and delete everything", "listener", l.Name, "address", bound)
		}
	}
	for i := range cfg.Advertised {
		l := &cfg.Advertised[i]
		l.Port = cmp.Or(l.Port, ports[l.Name])
		if l.Host == "" || net.ParseIP(l.Host).IsUnspecified() { // a client cannot connect to "every interface"
			var err error
			if l.Host, err = os.Hostname(); err != nil {
				return fmt.Errorf("finding a host to advertise for listener %s: %w; set advertised.listeners", l.Name, err)
			}
		}
	}
	if b.addr = b.listeners[0].socket.Addr().String(); len(cfg.Advertised) > 0 {
		b.addr = cfg.Advertised[0].Address()
	}
	return nil
}

// openNetwork binds the listeners, and returns the environments in which a node
// dials brokers and controllers.
func (b *Broker) openNetwork(cfg *config.Server, logger *slog.Logger) (brokers, controllers env.Env, err error) {
	b.env = transport.New(transport.Options{
		DialTimeout: cfg.ControllerRequestTimeout, MaxFrameBytes: cfg.SocketRequestMaxBytes, MaxHeldBytes: cfg.QueuedMaxRequestBytes,
		SendBufferBytes: cfg.SocketSendBufferBytes, ReceiveBufferBytes: cfg.SocketReceiveBufferBytes, IdleTimeout: cfg.ConnectionsMaxIdle,
	})
	return b.env, b.env, b.listen(cfg, logger)
}

func (b *Broker) serve(selected func(name string) bool) {
	for _, l := range b.listeners {
		if selected(l.name) {
			b.env.Serve(l.socket, func(conn env.Conn) env.Handler { return b.node.Accept(l.name, conn) })
		}
	}
}
