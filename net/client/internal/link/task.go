package link

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kbench/kbench/internal/env"
)

// ErrTimeout means that an operation ran out of time, retries included.
var ErrTimeout = errors.New("timed out")

type task struct {
	timeout  time.Duration
	deadline env.Instant
	try      func() (finished bool)
	fail     func(error)
}

// Start calls try at each Step, beginning now, until it reports that it has
// finished; or else calls fail once, when the time is up or the client closes.
// Both run with the lock held, and start no other task.
func (c *Cluster) Start(timeout time.Duration, try func() (finished bool), fail func(error)) {
	if c.closed {
		fail(ErrClosed)
		return
	}
	c.Tick()
	c.tasks = append(c.tasks, task{timeout, c.now.Add(timeout), try, fail})
	c.Step()
}

func (c *Cluster) stepTasks() {
	kept := c.tasks[:0]
	for _, t := range c.tasks {
		switch {
		case t.try():
		case c.Due(t.deadline):
			t.fail(Because(fmt.Errorf("%w after %v", ErrTimeout, t.timeout), c.metadataErr))
		default:
			kept = append(kept, t)
		}
	}
	clear(c.tasks[len(kept):])
	c.tasks = kept
}

func (c *Cluster) failTasks(err error) {
	tasks := c.tasks
	c.tasks = nil
	for _, t := range tasks {
		t.fail(err)
	}
}

// Because adds the first of the causes that is not nil to err.
func Because(err error, causes ...error) error {
	for _, cause := range causes {
		if cause != nil {
			return fmt.Errorf("%w: %w", err, cause)
		}
	}
	return err
}

// Connect calls done once a broker has answered or every bootstrap address has
// failed. A cluster none of whose advertised addresses works fails too. It takes the lock itself.
func (c *Cluster) Connect(done func(error)) {
	c.Lock()
	defer c.Unlock()
	finish := func(err error) { c.Notify(func() { done(err) }) }
	ticket := c.RefreshNow()
	timeout := c.ConnectTimeout * time.Duration(2*len(c.Bootstrap)+3)
	c.Start(timeout, func() bool {
		switch {
		case c.Refreshed(ticket):
			known, err := c.tryAdvertised()
			if known {
				finish(err)
			}
			return known
		case c.controlFailures >= len(c.Bootstrap):
			finish(Because(fmt.Errorf("cannot reach a broker at %s", strings.Join(c.Bootstrap, ", ")), c.metadataErr))
		default:
			return false
		}
		return true
	}, finish)
}

// CountPartitions calls done with the topic's present number of partitions. It
// takes the lock itself.
func (c *Cluster) CountPartitions(name string, timeout time.Duration, done func(int, error)) {
	c.Lock()
	defer c.Unlock()
	if err := CheckTopic(name); err != nil {
		c.Notify(func() { done(0, err) })
		return
	}
	t := c.Topic(name)
	t.awaited++
	finish := func(n int, err error) {
		t.awaited--
		if err != nil {
			err = fmt.Errorf("topic %q: %w", name, err)
		}
		c.Notify(func() { done(n, err) })
	}
	ticket := c.RefreshNow()
	c.Start(timeout, func() bool {
		switch {
		case !c.Refreshed(ticket):
			return false
		case t.Exists():
			finish(len(t.Partitions), nil)
		case t.Refused() || t.Missing() && !c.AutoCreateTopics:
			finish(0, t.Code.Err())
		default:
			ticket = c.Refresh()
			return false
		}
		return true
	}, func(err error) { finish(0, Because(err, t.Code.Err())) })
}

// ListTopics calls done with the sorted names of the topics that are not
// internal. It takes the lock itself.
func (c *Cluster) ListTopics(timeout time.Duration, done func([]string, error)) {
	c.Lock()
	defer c.Unlock()
	c.WatchAll(+1)
	finish := func(names []string, err error) {
		c.WatchAll(-1)
		c.Notify(func() { done(names, err) })
	}
	ticket := c.RefreshNow()
	c.Start(timeout, func() bool {
		if !c.Refreshed(ticket) {
			return false
		}
		finish(c.TopicNames(), nil)
		return true
	}, func(err error) { finish(nil, err) })
}
