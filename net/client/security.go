package client

import (
	"context"
	"crypto/tls"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/internal/security"
)

// ErrAuthentication means that a broker and the client do not accept each
// other's certificate, password or mechanism. It ends the calls and records that
// wait for that broker at once. A later call tries anew.
var ErrAuthentication = security.ErrAuthentication

// Security says how connections are encrypted and authenticated. The zero value
// is plaintext. Printing it shows only the protocol.
type Security struct{ client *security.Client }

// SecurityOptions describe a Security in code.
type SecurityOptions struct {
	// TLS, if set, encrypts. Without a ServerName, each broker's host is expected.
	TLS *tls.Config
	// Mechanism, if set, is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, and needs a
	// User and a Password.
	Mechanism, User, Password string

	_ [0]func() // rules out ==, so that a field of any type can be added
}

// NewSecurity checks the options.
func NewSecurity(o SecurityOptions) (Security, error) {
	c, err := security.NewClient(o.TLS, o.Mechanism, o.User, o.Password)
	return Security{c}, err
}

// ParseSecurity reads security.protocol and the ssl.* and sasl.* properties of
// the Java client or of librdkafka, with the files that they name, and returns
// the properties that it had no use for. ParseProducerConfig and
// ParseConsumerConfig include it.
func ParseSecurity(props map[string]string) (s Security, rest map[string]string, err error) {
	s.client, rest, err = security.ParseClient(props)
	return s, rest, err
}

// String returns the value of security.protocol.
func (s Security) String() string { return s.client.Protocol() }

// FranzOptions secures a franz-go client in the same way, such as one for
// administration.
func (s Security) FranzOptions() []kgo.Opt { return s.client.KgoOpts() }

// Ping reports why the cluster cannot be used, if it cannot: no bootstrap server
// answers, the two sides disagree about security, or no advertised address works.
func (c Config) Ping(ctx context.Context) error {
	return c.Security.client.Reach(ctx, c.BootstrapServers, c.ConnectTimeout)
}
