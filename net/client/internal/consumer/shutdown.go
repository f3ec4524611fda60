package consumer

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client/internal/link"
)

// Shutdown gives the partitions up, commits if that is automatic, leaves the
// group and closes. done hears only of a commit that failed: the group gets over
// a member that could not say goodbye.
func (c *Consumer) Shutdown(done func(error)) {
	c.cluster.Lock()
	defer c.cluster.Unlock()
	m := &c.member
	if c.cluster.Closed() || m.phase == leaving {
		c.cluster.Notify(func() { done(nil) })
		return
	}
	c.cluster.Tick()
	var failure error
	if c.AutoCommit && c.GroupID != "" && m.lost == nil {
		c.commit(c.positions(), func(err error) {
			if err != nil {
				failure = fmt.Errorf("committing offsets: %w", err)
			}
		})
	}
	owns := m.phase == owning
	if m.phase != outside {
		m.phase = leaving
	}
	if owns {
		c.revoke()
	}
	c.setAssignment(nil)
	if m.join.asking {
		// The goodbye would otherwise wait behind the parked request.
		c.coordinator.Link.Drop()
	}
	c.cluster.Start(min(c.APITimeout, c.Link.RequestTimeout), c.farewell(func() {
		c.cluster.Notify(func() {
			c.Close()
			done(failure)
		})
	}), func(err error) {
		if failure == nil && len(c.commits.queue) > 0 {
			failure = fmt.Errorf("committing offsets: %w", link.Because(err, c.coordinator.Err))
		}
		err = failure
		c.cluster.Notify(func() {
			c.Close()
			done(err)
		})
	})
}

// farewell returns the task that waits for the commits and then leaves.
func (c *Consumer) farewell(done func()) func() bool {
	asked, left := false, c.member.id == "" || c.InstanceID != ""
	failuresBefore := c.coordinator.Failures
	return func() bool {
		if len(c.commits.queue) > 0 {
			return false
		}
		if !left && !asked && c.coordinator.Ready() {
			asked = true
			c.leave("the consumer is closing", func() { left = true })
		}
		unreachable := !asked && (c.cluster.MetadataErr() != nil || c.coordinator.Failures > failuresBefore+2 ||
			c.coordinator.Link != nil && c.coordinator.Link.Failures() > 0)
		if !left && !unreachable {
			return false
		}
		c.closeSessions()
		done()
		return true
	}
}

// closeSessions frees the brokers' slots, which they would otherwise have to evict.
func (c *Consumer) closeSessions() {
	for _, s := range c.sources {
		if s == nil || s.session.id == 0 || s.fetching || !s.broker.Data.Ready() {
			continue
		}
		req := kmsg.NewPtrFetchRequest()
		req.SessionID = s.session.id
		link.Request(s.broker.Data, req, c.Link.RequestTimeout, func(*kmsg.FetchResponse, error) {})
	}
}
