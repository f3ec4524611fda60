package consumer

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/client/internal/link"
	"github.com/kbench/kbench/net/wire"
)

// A coordinator is the way to the broker that keeps the group.
type coordinator struct {
	link          *link.Link
	known, asking bool
	failuresSeen  int // the link's count when the coordinator was found
	failures      int
	retryAt       env.Instant
	err           error // why the latest request failed, if it did
}

// coordinatorReady reports whether group requests can be sent, and works toward
// that if not.
func (c *Consumer) coordinatorReady() bool {
	co := &c.coordinator
	if co.known && co.link.Failures() > co.failuresSeen {
		co.known, co.err = false, co.link.Err()
	}
	if !c.cluster.Due(co.retryAt) {
		return false
	}
	if co.known {
		return co.link.Ready()
	}
	if !co.asking && c.cluster.Control().Ready() {
		co.asking = true
		req := kmsg.NewPtrFindCoordinatorRequest()
		req.CoordinatorKey = c.GroupID
		link.Request(c.cluster.Control(), req, min(c.Link.RequestTimeout, c.Link.ConnectTimeout), c.foundCoordinator)
	}
	return false
}

func (c *Consumer) foundCoordinator(resp *kmsg.FindCoordinatorResponse, err error) {
	co := &c.coordinator
	co.asking = false
	if err == nil && resp.ErrorCode == 0 {
		address := link.Address(resp.Host, resp.Port)
		if co.link == nil {
			co.link = c.cluster.NewLink(address)
		}
		co.link.MoveTo(address)
		co.known, co.failuresSeen = true, co.link.Failures()
		if co.failuresSeen > 0 {
			co.retryAt = c.cluster.RetryAt(1)
			c.cluster.AskAnother() // this one may be repeating old news
		}
		return
	}
	code := wire.None
	if err == nil {
		code = wire.Code(resp.ErrorCode)
	}
	if !c.passing(code, err) {
		c.groupProblem("finding the coordinator", either(code, err))
	}
}

// passing reports whether a group request failed in a way that a later try,
// perhaps at another broker, may cure. It then holds off the next request.
func (c *Consumer) passing(code wire.Code, err error) bool {
	co := &c.coordinator
	if err == nil && code == wire.None {
		co.failures, co.err = 0, nil
		return false
	}
	if err != nil && !link.Transient(err) || err == nil && !code.Retriable() {
		return false
	}
	if err != nil || code == wire.NotCoordinator || code == wire.CoordinatorNotAvailable || code == wire.RequestTimedOut {
		co.known = false
	}
	co.err = either(code, err)
	// A coordinator is mostly missing for the short time of an election, so the
	// pause grows slowly.
	co.failures++
	co.retryAt = c.cluster.RetryAt(1 + co.failures/16)
	if co.failures%4 == 0 {
		c.cluster.AskAnother()
	}
	return true
}

// groupProblem has the next poll return an error, and holds off the next try.
func (c *Consumer) groupProblem(doing string, err error) {
	co := &c.coordinator
	co.failures++
	co.err, co.retryAt = err, c.cluster.RetryAt(co.failures)
	c.reportForGroup(doing, err)
}

func (c *Consumer) reportForGroup(doing string, err error) {
	if !slices.ContainsFunc(c.problems, func(p problem) bool { return p.cursor == nil }) {
		c.problems = append(c.problems, problem{err: fmt.Errorf("group %q: %s: %w", c.GroupID, doing, err)})
	}
}

// groupTimeout bounds a request that the coordinator answers at once. Waiting
// out the session on a dead coordinator would cost the membership.
func (c *Consumer) groupTimeout() time.Duration {
	return min(c.Link.RequestTimeout, c.SessionTimeout/2)
}

func (c *Consumer) instanceID() *string {
	if c.InstanceID == "" {
		return nil
	}
	return &c.InstanceID
}

// either returns err, or else the code as an error.
func either(code wire.Code, err error) error {
	if err != nil {
		return err
	}
	return code.Err()
}
