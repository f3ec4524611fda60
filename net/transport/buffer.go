package transport

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	// A buffer of class k holds smallestBufferBytes<<k plus slackBytes. The
	// slack fits the headers around a payload that is a power of two.
	smallestBufferBytes = 256 << 10
	slackBytes          = 16 << 10
	bufferClasses       = 13
)

// A buffer is pooled, reference-counted memory for reading into.
type buffer struct {
	bytes []byte
	class int
	refs  atomic.Int32
}

var bufferPools [bufferClasses]sync.Pool

// classFor returns the smallest class that holds size bytes.
func classFor(size int) int {
	return bits.Len(uint(max(size-slackBytes-1, 0) / smallestBufferBytes))
}

func newBuffer(class int) *buffer {
	b, ok := bufferPools[class].Get().(*buffer)
	if !ok {
		b = &buffer{bytes: make([]byte, classBytes(class)), class: class}
	}
	b.refs.Store(1)
	return b
}

func classBytes(class int) int { return smallestBufferBytes<<class + slackBytes }

func (b *buffer) Retain() { b.refs.Add(1) }

func (b *buffer) Release() {
	switch refs := b.refs.Add(-1); {
	case refs == 0:
		bufferPools[b.class].Put(b)
	case refs < 0:
		panic("transport: a read buffer was released more often than retained")
	}
}
