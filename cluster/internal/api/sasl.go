package api

import (
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var authenticationAPIs = map[kmsg.Key]api{}

// principal returns who is at the other end, as ACLs name it.
func (c *conn) principal() string { return "User:ANONYMOUS" }

// authenticated reports whether the client has proved who it is, by SASL or
// with a certificate.
func (c *conn) authenticated() bool { return false }

// host returns the client's IP address.
func (c *conn) host() string {
	address := c.link.RemoteAddress()
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}
