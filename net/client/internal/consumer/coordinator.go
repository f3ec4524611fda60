package consumer

import (
	"fmt"
	"slices"
	"time"
)

// groupProblem has the next poll return an error, and holds off the next try.
func (c *Consumer) groupProblem(doing string, err error) {
	c.coordinator.HoldOff(err)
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
