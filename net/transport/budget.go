package transport

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kbench/kbench/internal/env"
)

const (
	// stalledAfter is how long a frame or an unread reply may hold memory that
	// others need.
	stalledAfter  = 2 * time.Second
	budgetBackoff = 20 * time.Millisecond
)

// A budget bounds the memory of half-received frames. When it is used up, new
// frames wait, and the oldest stalled one loses its connection: a sender that
// stops halfway costs only itself, and waiters cannot block each other forever.
type budget struct {
	// scarce tells readers to take no more than they could wait with.
	scarce atomic.Bool
	// halfUsed tells them to take no more than their frames need.
	halfUsed atomic.Bool
	total    int64

	mu         sync.Mutex
	free       int64
	holders    map[*conn]holding
	nextSearch time.Time // for a stalled frame, after a search that found none
}

type holding struct {
	bytes int64
	since time.Time
}

func newBudget(bytes int64) *budget {
	return &budget{total: bytes, free: bytes, holders: map[*conn]holding{}}
}

// set changes what c holds. It returns when that fits, or when c has ended.
func (b *budget) set(c *conn, bytes int64) {
	for {
		done, stalled := b.try(c, bytes)
		if done || c.ctx.Err() != nil {
			return
		}
		if stalled != nil {
			stalled.fail(fmt.Errorf("%w: a request stayed unfinished while other requests waited for memory (queued.max.request.bytes)", env.ErrLimit))
		}
		time.Sleep(budgetBackoff)
	}
}

func (b *budget) try(c *conn, bytes int64) (done bool, stalled *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own, holds := b.holders[c]
	// A lone frame always fits, or a small budget would refuse it forever.
	alone := len(b.holders) == 0 || holds && len(b.holders) == 1
	if more := bytes - own.bytes; more <= max(b.free, 0) || alone {
		b.free -= more
		b.scarce.Store(b.free < int64(classBytes(trustedClass)))
		b.halfUsed.Store(b.free < b.total/2)
		if bytes == 0 {
			delete(b.holders, c)
			return true, nil
		}
		if !holds {
			own.since = time.Now()
		}
		b.holders[c] = holding{bytes, own.since}
		return true, nil
	}
	now := time.Now()
	if now.Before(b.nextSearch) {
		return false, nil
	}
	oldest := now.Add(-stalledAfter)
	for other, h := range b.holders {
		if other != c && h.since.Before(oldest) {
			stalled, oldest = other, h.since
		}
	}
	if stalled == nil {
		b.nextSearch = now.Add(budgetBackoff)
	}
	return false, stalled
}
