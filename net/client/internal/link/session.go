package link

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/internal/security"
)

// Kafka refuses to renew a session twice within a second.
const shortestRenewal = 1100 * time.Millisecond

// planRenewal leaves a fifth of a SASL session's life for requests that are on
// their way. A broker ends the connection at the first request that comes too
// late, and with acks=0 or no retries its records would be lost.
func (n *connection) planRenewal(began env.Instant) {
	n.renewAt = never
	if lifetime := n.cluster.Security.SessionLifetime(n.link.address); lifetime > 0 {
		n.renewAt = began.Add(max(lifetime-lifetime/5, shortestRenewal))
	}
}

// renew authenticates again on the same connection, behind the requests under
// way, so that their order holds. Nothing else may be sent until it is done.
func (n *connection) renew() {
	l, c := n.link, n.cluster
	exchange, req := c.Security.NewExchange(l.address)
	n.renewing = true
	var answered func(kmsg.Response, error)
	answered = func(resp kmsg.Response, err error) {
		if err == nil {
			req, err = exchange.Next(resp)
		}
		switch {
		case n.ended:
		case err != nil:
			n.fail(err)
		case req == nil:
			n.renewing = false
			n.planRenewal(c.now)
		default:
			Request(l, req, c.RequestTimeout, answered)
		}
	}
	Request(l, req, c.RequestTimeout, answered)
}

// Refused reports whether err is a failure to authenticate, which trying again
// will not mend.
func Refused(err error) bool { return errors.Is(err, security.ErrAuthentication) }

// refuse ends everything that waits, so that nobody sits out a timeout.
func (c *Cluster) refuse(err error) {
	c.failTasks(err)
	c.owner.Refused(err)
}
