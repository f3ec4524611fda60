package verifiable

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

// A Producer sends the numbers from 0 up. A negative MaxMessages, Throughput or
// CreateTimeMs means none.
type Producer struct {
	Topic         string
	MaxMessages   int64
	Throughput    int64  // records a second
	ValuePrefix   string // with its dot
	RepeatingKeys int64  // keys count from 0 up to this and start again; 0 for null keys
	CreateTimeMs  int64  // the timestamp of the first record
}

// Run sends until MaxMessages or until ctx is done. It fails if any record did.
func (p Producer) Run(ctx context.Context, client *connect.Client, events *Events) error {
	if _, err := client.AwaitTopic(ctx, p.Topic); err != nil {
		return err
	}
	events.print(event("startup_complete"))
	var (
		sent  int64
		acked atomic.Int64
	)
	report := func(r *kgo.Record, err error) {
		if err != nil {
			events.print(sendError(r, err))
			return
		}
		acked.Add(1)
		events.print(recordEvent("producer_send_success", r))
	}
	start := time.Now()
	for ; sent != p.MaxMessages && p.await(ctx, start, sent) == nil && events.failure() == nil; sent++ {
		client.Send(p.record(sent, time.Since(start)), report)
	}
	client.Drain()

	events.print(event("shutdown_complete"))
	events.print(struct {
		head
		Sent   int64   `json:"sent"`
		Acked  int64   `json:"acked"`
		Target int64   `json:"target_throughput"`
		Actual float64 `json:"avg_throughput"`
	}{event("tool_data"), sent, acked.Load(), p.Throughput, float64(acked.Load()) / max(time.Since(start), time.Microsecond).Seconds()})
	if failed := sent - acked.Load(); failed > 0 {
		return fmt.Errorf("%d of %d records were not acknowledged", failed, sent)
	}
	return events.failure()
}

// await waits until record n is due.
func (p Producer) await(ctx context.Context, start time.Time, n int64) error {
	if p.Throughput > 0 {
		due := start.Add(time.Duration(float64(n) / float64(p.Throughput) * float64(time.Second)))
		if wait := time.Until(due); wait > 0 {
			return connect.Pause(ctx, wait)
		}
	}
	return ctx.Err()
}

func (p Producer) record(n int64, elapsed time.Duration) *kgo.Record {
	r := &kgo.Record{Topic: p.Topic, Value: strconv.AppendInt([]byte(p.ValuePrefix), n, 10)}
	if p.RepeatingKeys > 0 {
		r.Key = strconv.AppendInt(nil, n%p.RepeatingKeys, 10)
	}
	if p.CreateTimeMs >= 0 {
		r.Timestamp = time.UnixMilli(p.CreateTimeMs).Add(elapsed)
	}
	return r
}

func sendError(r *kgo.Record, err error) any {
	kind := "CLIENT_ERROR"
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		kind = code.Message
	}
	return struct {
		head
		contents
		Topic     string `json:"topic"`
		Exception string `json:"exception"`
		Message   string `json:"message"`
	}{event("producer_send_error"), contentsOf(r), r.Topic, kind, err.Error()}
}
