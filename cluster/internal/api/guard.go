package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/wire"
)

// A guard stands between a request and its handler. It reports whether the
// request goes on, and has answered it otherwise.
type guard func(*call) bool

// unguarded is for what a client needs in order to connect.
func unguarded(*call) bool { return true }

// perResource is for a request whose handler asks the connection about each
// resource, since one may be refused and the next served.
func perResource(*call) bool { return true }

// onCluster is for a request that needs one operation on the cluster.
func onCluster(op kmsg.ACLOperation) guard {
	return func(c *call) bool {
		if c.conn.allowsCluster(op) {
			return true
		}
		if req, ok := c.decode(); ok {
			c.respond(refusal(req, wire.ClusterAuthorizationFailed, "the request needs "+op.String()+" on the cluster"))
		}
		return false
	}
}
