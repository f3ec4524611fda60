package world

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// A Stream is the randomness of one component. Each has its own, so that a
// draw more or less in one leaves the others as they were; shrinking a failing
// run depends on that.
type Stream struct{ *rand.Rand }

// NewStream returns the stream with the given name under a seed.
func NewStream(seed uint64, name string) Stream {
	h := fnv.New64a()
	h.Write([]byte(name))
	return Stream{rand.New(rand.NewPCG(seed*0x9e3779b97f4a7c15+1, h.Sum64()))}
}

// Stream returns the stream with the given name under the world's seed.
func (w *World) Stream(name string) Stream { return NewStream(w.opts.Seed, name) }

// OneIn is true once in n calls.
func (s Stream) OneIn(n int) bool { return s.IntN(n) == 0 }

// Between returns a duration from low to high.
func (s Stream) Between(low, high time.Duration) time.Duration {
	return low + time.Duration(s.Int64N(int64(high-low)+1))
}

// delay returns up to usual most of the time, and now and then ten times that.
func (s Stream) delay(usual time.Duration) time.Duration {
	if s.OneIn(32) {
		usual *= 10
	}
	return s.Between(usual/4, usual)
}

// Pick returns one of the choices.
func Pick[T any](s Stream, choices ...T) T { return choices[s.IntN(len(choices))] }
