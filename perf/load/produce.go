package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/perf/internal/clients"
)

const (
	// drainTimeout is how long an interrupted run waits for records in flight.
	drainTimeout = 2 * time.Second
	// lagWorthNoting is beyond what a late wake-up explains.
	lagWorthNoting = 100 * time.Millisecond
)

// ProduceOptions describe a run of producers. It ends after Records or
// Duration, whichever is first; with neither, when its context ends.
type ProduceOptions struct {
	Client  Client
	Config  client.ProducerConfig
	Topic   string
	Payload *Payload

	Records  int64 // including WarmupRecords
	Duration time.Duration
	// WarmupRecords are sent and acknowledged before the measured phase.
	WarmupRecords int64
	// Rate is in records a second over all producers; zero is full speed. The
	// schedule does not wait for the broker, and latencies count from it.
	Rate      float64
	Producers int
	// Keys is the number of distinct keys; zero sends null keys.
	Keys  int64
	Hooks Hooks
}

// Produced is the outcome of Produce. Measured is nil if it never began.
type Produced struct{ Warmup, Measured *Summary }

// Produce sends records and waits for their outcomes. A record that fails
// makes the run an error.
func Produce(ctx context.Context, o ProduceOptions) (Produced, error) {
	var senders []*sender
	closeAll := sync.OnceFunc(func() {
		for _, s := range senders {
			s.Close()
		}
	})
	defer closeAll()
	for range max(o.Producers, 1) {
		s := &sender{payload: o.Payload, keys: o.Keys}
		var err error
		s.Producer, err = o.Client.producer(ctx, clients.ProducerSpec{
			Config: o.Config, Topic: o.Topic, MaxRecordBytes: o.Payload.maxBytes + digitsBytes, Done: s.outcome,
		})
		if err != nil {
			return Produced{}, err
		}
		senders = append(senders, s)
	}

	var produced Produced
	var err error
	hooks := o.Hooks
	if o.WarmupRecords > 0 {
		unmeasured := hooks
		unmeasured.OnBegin, unmeasured.OnEnd = nil, nil
		produced.Warmup, err = o.runPhase(ctx, senders, closeAll, unmeasured, &phase{end: o.WarmupRecords})
		if err != nil {
			return produced, err
		}
		if hooks.OnProgress != nil {
			hooks.OnProgress = func(records int64) { o.Hooks.OnProgress(o.WarmupRecords + records) }
		}
	}
	measured := &phase{first: o.WarmupRecords, end: cmp.Or(o.Records, math.MaxInt64), duration: o.Duration}
	produced.Measured, err = o.runPhase(ctx, senders, closeAll, hooks, measured)
	return produced, err
}

// runPhase returns when every record of the phase has its outcome. It calls
// abandon if it must give up on some.
func (o ProduceOptions) runPhase(ctx context.Context, senders []*sender, abandon func(), hooks Hooks, p *phase) (*Summary, error) {
	f := onThroughput
	if p.rate = o.Rate; p.rate > 0 {
		f = onLatency
	}
	p.meter = newMeter(f, hooks, func() clients.Stats { return sumStats(senders) })

	// The drain outlives an interrupt by drainTimeout.
	drain, endDrain := context.WithCancel(context.WithoutCancel(ctx))
	defer endDrain()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, endDrain) })()

	refusals, unflushed := make([]error, len(senders)), make([]bool, len(senders))
	var group sync.WaitGroup
	p.start = p.meter.begin()
	for i, s := range senders {
		s.phase, s.attempted, s.maxLag = p, 0, 0
		group.Go(func() {
			refusals[i] = s.send(ctx, int64(i), int64(len(senders)))
			unflushed[i] = s.Flush(drain) != nil
		})
	}
	group.Wait()
	ended := time.Now()
	if slices.Contains(unflushed, true) {
		abandon()
	}

	var attempted int64
	var lag time.Duration
	for _, s := range senders {
		s.flushRun()
		attempted, lag = attempted+s.attempted, max(lag, s.maxLag)
	}
	summary := p.meter.end(ended, attempted)
	summary.Notes = o.notes(summary, lag, len(senders))
	if ctx.Err() != nil {
		return summary, context.Cause(ctx)
	}
	return summary, errors.Join(summary.Failure(), cmp.Or(refusals...))
}

// notes says when the figures are the generator's and not the broker's.
func (o ProduceOptions) notes(s *Summary, lag time.Duration, senders int) []string {
	blockedUs, knowsBlocked := s.ClientStats[clients.BlockedUs]
	switch {
	case lag > lagWorthNoting:
		return []string{fmt.Sprintf("sending fell over %v behind its schedule; the latencies include that", lagWorthNoting)}
	case o.Rate == 0 && knowsBlocked && blockedUs == 0 && s.Bytes > 4*o.Config.BufferBytes*int64(senders):
		return []string{"the producer's buffer never filled, so the generator set the pace"}
	}
	return nil
}
