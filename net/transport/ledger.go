package transport

import (
	"fmt"
	"sync"

	"github.com/kbench/kbench/internal/env"
)

// ledgerUnitBytes is the unit in which memory is entered, rounded down. A
// connection that holds less never touches the ledger's lock.
const ledgerUnitBytes = 16 << 10

// A ledger bounds the memory of whole requests that wait and of replies that
// are not read. It exists before it can be counted, and only its client can
// free it, so making others wait would not help: past the limit, the connection
// that holds most is closed.
type ledger struct {
	limit int64

	mu      sync.Mutex
	total   int64
	holders map[*conn]int64
}

// account brings the connection's entry up to date. The caller holds c.mu.
func (c *conn) account() {
	bytes := c.keptBytes + c.waitingBytes + c.unreadBytes
	if _, secured := c.stream.(*securedStream); secured {
		bytes += min(c.queued, pieceBytes) // the encrypted copy, of file ranges too
	}
	if bytes &^= ledgerUnitBytes - 1; c.err != nil {
		bytes = 0
	}
	if bytes != c.enteredBytes && c.listener != nil {
		c.enteredBytes = bytes
		c.env.ledger.set(c, bytes)
	}
}

func (l *ledger) set(c *conn, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.evicted {
		return
	}
	l.total += bytes - l.holders[c]
	if l.holders[c] = bytes; bytes == 0 {
		delete(l.holders, c)
	}
	for l.total > l.limit {
		l.evictLargest()
	}
}

func (l *ledger) evictLargest() {
	var largest *conn
	var most int64
	for c, bytes := range l.holders {
		if bytes > most {
			largest, most = c, bytes
		}
	}
	l.total -= most
	delete(l.holders, largest)
	largest.evicted = true
	// Not on this goroutine, which holds the lock of a connection.
	go largest.fail(fmt.Errorf("%w: memory ran out (queued.max.request.bytes), and this client held most: %d bytes of waiting requests and unread replies", env.ErrLimit, most))
}
