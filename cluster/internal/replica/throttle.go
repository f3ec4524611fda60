package replica

import (
	"math"
	"sync"

	"github.com/kbench/kbench/internal/env"
)

// A throttle limits the average rate of replication. A transfer may overdraw
// it, and the next then waits until the debt is paid.
type throttle struct {
	mu             sync.Mutex
	bytesPerSecond int64
	balance        float64 // at most one second's worth
	updatedAt      env.Instant
}

func (t *throttle) setRate(bytesPerSecond int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if bytesPerSecond != t.bytesPerSecond {
		t.bytesPerSecond, t.balance = bytesPerSecond, 0
	}
}

func (t *throttle) exceeded(now env.Instant) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	rate := float64(t.bytesPerSecond)
	t.balance, t.updatedAt = min(t.balance+rate*max(now.Sub(t.updatedAt), 0).Seconds(), rate), max(now, t.updatedAt)
	return t.balance < 0 && t.bytesPerSecond != math.MaxInt64
}

// spend counts a transfer. The debt is capped, or the traffic of in-sync
// replicas, which is counted but never held back, could run it up for good.
func (t *throttle) spend(bytes int64) {
	const maxDebtSeconds = 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.balance = max(t.balance-float64(bytes), -max(maxDebtSeconds*float64(t.bytesPerSecond), float64(bytes)))
}
