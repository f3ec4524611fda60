package consumer

import (
	"github.com/kbench/kbench/net/client/internal/link"
)

// TryPoll returns the records that have arrived, or else an error that has, or
// else nothing. The records are valid until the next call. Calls do not overlap.
func (c *Consumer) TryPoll() ([]Record, error) {
	c.cluster.Lock()
	defer c.cluster.Unlock()
	c.output.recycle()
	c.cluster.Tick()
	c.polledAt, c.ready = c.cluster.Now(), nil
	for c.handOverDue() && !c.cluster.Closed() {
		c.handOver()
	}
	if c.autoCommitDue() {
		c.autoCommit()
		c.cluster.Step()
	}
	for len(c.problems) > 0 && !c.cluster.Closed() {
		first := c.problems[0]
		c.problems = c.problems[1:]
		if first.err != nil {
			return nil, first.err
		}
		c.unlocked(func() { c.OnTruncation(first.truncation) })
	}
	if c.cluster.Closed() {
		return nil, link.ErrClosed
	}
	if c.member.fenced != nil {
		return nil, c.member.fenced
	}
	if c.decode() {
		c.cluster.Step()
	}
	c.stats.Records += int64(len(c.output.records))
	return c.output.records, nil
}

// unlocked runs the application's code in the midst of one of its calls.
func (c *Consumer) unlocked(call func()) {
	c.cluster.Unlock()
	defer func() {
		c.cluster.Lock()
		c.cluster.Tick()
	}()
	call()
}

// OnReady calls ready once, as soon as TryPoll has something to do. Until then
// the application counts as polling. With nil, it stops waiting.
func (c *Consumer) OnReady(ready func()) {
	c.cluster.Lock()
	c.cluster.Tick()
	c.polledAt, c.ready = c.cluster.Now(), ready
	now := ready != nil && (c.pollable() || c.cluster.Closed())
	if now {
		c.ready = nil
	}
	if c.ready == nil && c.member.active() {
		c.cluster.WakeAt(c.polledAt.Add(c.MaxPollInterval))
	}
	c.cluster.Unlock()
	if now {
		ready()
	}
}

func (c *Consumer) pollable() bool {
	return len(c.fetched) > 0 || len(c.problems) > 0 || c.handOverDue() || c.autoCommitDue() || c.member.fenced != nil
}

func (c *Consumer) wake() {
	c.cluster.Notify(c.ready)
	c.polledAt, c.ready = c.cluster.Now(), nil
	if c.member.active() {
		c.cluster.WakeAt(c.polledAt.Add(c.MaxPollInterval))
	}
}
