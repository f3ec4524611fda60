package engine

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/dgraph-io/ristretto/v2"
)

// A Cache holds index blocks of cold segments and the timestamps of decoded
// batches. It is safe for concurrent use, may forget anything at any time, and
// may serve several stores. Nobody changes a value once it is set.
type Cache interface {
	Get(key uint64) ([]byte, bool)
	Set(key uint64, value []byte)
	Close()
}

// NewCache returns a cache of about maxBytes. It takes no memory and starts no
// goroutine until something is put in it.
func NewCache(maxBytes int64) (Cache, error) {
	if maxBytes <= 0 {
		return nil, fmt.Errorf("a cache needs a positive size, not %d bytes", maxBytes)
	}
	return &lazyCache{maxBytes: maxBytes}, nil
}

type lazyCache struct {
	maxBytes int64

	mu     sync.RWMutex // ristretto's Close must not overlap its other calls
	closed bool
	once   sync.Once
	inner  *ristretto.Cache[uint64, []byte] // nil answers every Get with a miss
}

func (c *lazyCache) Get(key uint64) ([]byte, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.inner.Get(key)
}

func (c *lazyCache) Set(key uint64, value []byte) {
	c.once.Do(c.start)
	c.mu.RLock()
	defer c.mu.RUnlock()
	c.inner.Set(key, value, int64(cap(value)))
}

func (c *lazyCache) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	const typicalValueBytes, countersPerValue = 4096, 10
	inner, err := ristretto.NewCache(&ristretto.Config[uint64, []byte]{
		NumCounters: (c.maxBytes/typicalValueBytes + 1) * countersPerValue,
		MaxCost:     c.maxBytes,
		BufferItems: 64,
		// By default an integer is its own hash, and ours differ mostly in their
		// high bits. This mix is one-to-one, so keys still never collide.
		KeyToHash: func(key uint64) (uint64, uint64) { return bits.RotateLeft64(key*0x9e3779b97f4a7c15, 32), 0 },
	})
	if err != nil {
		panic(fmt.Sprintf("engine: ristretto refused a cache of %d bytes: %v", c.maxBytes, err))
	}
	c.inner = inner
}

func (c *lazyCache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inner.Close()
	c.inner, c.closed = nil, true
}
