package engine

import (
	"cmp"
	"math"

	"github.com/kbench/kbench/engine/internal/segment"
)

const never = math.MaxInt64

// A Config holds the settings of one log. They mean what Kafka's topic settings
// of the same names mean. The zero value keeps everything and syncs only in the
// background.
type Config struct {
	SegmentBytes int64 // zero: 1 GiB; at most 2 GiB
	SegmentMs    int64 // from a segment's first append, by the caller's clock; zero: no limit

	IndexIntervalBytes int // zero: every batch

	// Delete and Compact are the cleanup policies.
	Delete, Compact bool

	RetentionMs, RetentionBytes int64 // apply under Delete; negative: no limit

	FlushMessages, FlushMs int64 // zero or math.MaxInt64: never

	DeleteRetentionMs      int64
	MinCompactionLagMs     int64
	MaxCompactionLagMs     int64 // zero: no limit
	MinCleanableDirtyRatio float64

	ProducerExpiryMs int64 // zero: never

	_ [0]func() // rules out ==, so that a field of any type can be added
}

func (c Config) withDefaults() Config {
	c.SegmentBytes = min(cmp.Or(max(c.SegmentBytes, 0), 1<<30), segment.MaxSpan)
	c.IndexIntervalBytes = max(c.IndexIntervalBytes, 0)
	for _, limit := range []*int64{&c.SegmentMs, &c.FlushMessages, &c.FlushMs, &c.MaxCompactionLagMs, &c.ProducerExpiryMs} {
		if *limit <= 0 {
			*limit = never
		}
	}
	if c.Compact {
		// The active segment is never compacted.
		c.SegmentMs = min(c.SegmentMs, c.MaxCompactionLagMs)
	}
	return c
}

// after returns the time durationMs after ms, or never if that overflows.
func after(ms, durationMs int64) int64 {
	if ms > never-durationMs {
		return never
	}
	return ms + durationMs
}
