package client_test

import (
	"runtime"
	"testing"

	"github.com/kbench/kbench/net/client"
)

// allocations counts those of the whole process, a broker in it included.
func allocations(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	const records = 200_000
	for _, words := range []string{"acks=all", "acks=0", "compression.type=lz4"} {
		topic, ctx := newTopic(t, 2), bounded(t)
		p := newProducer(t, "batch.size=64000 linger.ms=100 buffer.memory=1000000", words)
		key, value, acknowledged := make([]byte, 1), make([]byte, 10), 0
		count := func(r client.Result) {
			if r.Err == nil {
				acknowledged++
			}
		}
		sending := allocations(func() {
			for n := range records {
				key[0] = byte(n)
				if err := p.Send(ctx, &client.Message{Topic: topic, Key: key, Value: value, Token: int64(n)}, count); err != nil {
					t.Fatal(err)
				}
			}
			check(t, p.Flush(ctx))
		})
		equal(t, "acknowledged", acknowledged, records)

		c := reading(t, topic, 2)
		polling := allocations(func() {
			for n := 0; n < records; {
				polled, err := c.Poll(ctx)
				check(t, err)
				n += len(polled)
			}
		})
		if sending > records/20 || polling > records/20 {
			t.Errorf("%s: %d records took %d allocations to send and %d to poll", words, records, sending, polling)
		}
	}
}

func BenchmarkSend(b *testing.B) {
	topic := newTopic(b, 1, "retention.bytes=1 segment.bytes=67108864")
	p, ctx := newProducer(b, "linger.ms=5"), b.Context()
	m := &client.Message{Topic: topic, Value: make([]byte, 100)}
	done := func(client.Result) {}
	b.SetBytes(100)
	b.ReportAllocs()
	for b.Loop() {
		if err := p.Send(ctx, m, done); err != nil {
			b.Fatal(err)
		}
	}
	check(b, p.Flush(ctx))
}
