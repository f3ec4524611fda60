package connect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A window is a context that the records sent at about the same time share,
// and that ends when their delivery timeout has passed. franz-go's own timeout
// counts from a record's timestamp, so it would fail every old record that a
// mirror copies.
type window struct {
	ctx     context.Context
	opened  time.Time
	pending sync.WaitGroup
}

// Send produces a record and calls done with its fate, within about
// delivery.timeout.ms. An interrupt does not abandon it. Send and Drain must be
// called from one goroutine.
func (c *Client) Send(r *kgo.Record, done func(*kgo.Record, error)) {
	w, timeout := &c.window, c.settings.deliveryTimeout
	if slack := timeout / 16; w.ctx == nil || time.Since(w.opened) > slack {
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(timeout+slack, cancel)
		w.ctx, w.opened = ctx, time.Now()
	}
	w.pending.Add(1)
	c.Produce(w.ctx, r, func(r *kgo.Record, err error) {
		defer w.pending.Done()
		if errors.Is(err, context.Canceled) {
			err = fmt.Errorf("not acknowledged within delivery.timeout.ms, %s", timeout)
		}
		done(r, err)
	})
}

// Drain sends what lingers and waits until every Send has had its done.
func (c *Client) Drain() {
	_ = c.Flush(context.Background()) // fails only with its context
	c.window.pending.Wait()
}
