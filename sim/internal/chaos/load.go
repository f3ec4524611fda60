package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
)

// A load is the clients of a run, and the history of what they were told.
type load struct {
	producers map[string]*producer
	clients   []*kgo.Client
	stop      context.CancelFunc
	senders   sync.WaitGroup
	readers   sync.WaitGroup
	replayed  bool

	mu       sync.Mutex
	checker  *check.Checker
	outcomes []outcome // in the order of their answers
	reads    map[string][]*kgo.Record
}

type outcome struct {
	send             *check.Send
	offset           int64
	err              error
	sentAt, answered time.Time
}

type producer struct {
	*load
	scenario.Producer
	client     *kgo.Client
	identity   *check.Producer
	partitions int
	sending    sync.Mutex // keeps the order of numbering and of sending the same

	acknowledgedAt time.Time // when the latest acknowledged record was sent; under mu
	lastErr        error
}

func (r *runner) startLoad() error {
	ctx, stop := context.WithCancel(r.ctx)
	l := &load{producers: map[string]*producer{}, reads: map[string][]*kgo.Record{}, stop: stop}
	l.checker = check.New(check.Options{Profile: r.scenario.Profile, Nodes: len(r.nodes), Now: func() time.Duration { return time.Since(r.began) }})
	r.load = l
	for _, spec := range r.scenario.Producers {
		cfg, _, err := spec.Config()
		if err != nil {
			return err
		}
		p := &producer{load: l, Producer: spec, partitions: r.scenario.Topic(spec.Topic).Partitions}
		// Once records may be lost, a producer's sequence may start over.
		p.identity = &check.Producer{Name: spec.Name, Acks: int(cfg.Acks), Idempotent: cfg.Idempotent && r.scenario.Profile == check.Inside}
		if p.client, err = r.connect(producerOptions(cfg)...); err != nil {
			return err
		}
		if l.producers[spec.Name] = p; spec.Every > 0 {
			l.senders.Go(func() { p.sendSteadily(ctx) })
		}
	}
	for _, spec := range r.scenario.Consumers {
		consumer, err := r.connect(kgo.ConsumeTopics(spec.Topic), kgo.FetchMaxWait(250*time.Millisecond))
		if err != nil {
			return err
		}
		l.readers.Go(func() { l.read(spec.Name, consumer) })
	}
	return nil
}

func producerOptions(cfg client.ProducerConfig) []kgo.Opt {
	acks := map[int]kgo.Acks{0: kgo.NoAck(), 1: kgo.LeaderAck(), -1: kgo.AllISRAcks()}[int(cfg.Acks)]
	opts := []kgo.Opt{
		kgo.RequiredAcks(acks), kgo.ProducerLinger(cfg.Linger), kgo.ProduceRequestTimeout(cfg.RequestTimeout),
		kgo.RecordRetries(cfg.Retries), kgo.UnknownTopicRetries(-1), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}
	if !cfg.Idempotent {
		opts = append(opts, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(cfg.MaxInFlight))
	}
	return opts
}

// connect makes a client that retries briskly, so that an outage is the cluster's.
func (r *runner) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	var seeds []string
	for _, n := range r.nodes[:r.scenario.Cluster.Brokers] {
		seeds = append(seeds, n.address())
	}
	c, err := kgo.NewClient(append(opts, kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(25*time.Millisecond), kgo.MetadataMaxAge(2*time.Second),
		kgo.AlwaysRetryEOF(), // a dead node's proxy still accepts
		kgo.RequestTimeoutOverhead(time.Second), kgo.RetryBackoffFn(func(int) time.Duration { return 25 * time.Millisecond }))...)
	if err == nil {
		r.load.clients = append(r.load.clients, c)
	}
	return c, err
}

func (p *producer) sendSteadily(ctx context.Context) {
	for ctx.Err() == nil {
		p.send(p.Burst)
		time.Sleep(rand.N(2 * p.Every))
	}
}

func (p *producer) send(count int) {
	p.sending.Lock()
	defer p.sending.Unlock()
	for range count {
		var key []byte
		if p.Keys > 0 {
			key = strconv.AppendInt([]byte{'k'}, int64(rand.IntN(p.Keys)), 10)
		}
		p.mu.Lock()
		s := p.checker.NewSend(p.identity, p.Topic, int32(rand.IntN(p.partitions)), key, p.Size)
		p.checker.Taken(s)
		p.mu.Unlock()
		sentAt := time.Now()
		p.client.Produce(context.Background(), &kgo.Record{Topic: s.Topic, Partition: s.Partition, Key: s.Key, Value: s.Value}, func(r *kgo.Record, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.outcomes = append(p.outcomes, outcome{s, r.Offset, err, sentAt, time.Now()})
			if err != nil {
				p.lastErr = err
			} else if sentAt.After(p.acknowledgedAt) {
				p.acknowledgedAt = sentAt
			}
		})
	}
}

func (l *load) read(name string, consumer *kgo.Client) {
	for fetches := consumer.PollFetches(context.Background()); !fetches.IsClientClosed(); fetches = consumer.PollFetches(context.Background()) {
		l.mu.Lock()
		l.reads[name] = append(l.reads[name], fetches.Records()...)
		l.mu.Unlock()
	}
}

func (l *load) fail(invariant, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checker.Fail(invariant, format, args...)
}

func (l *load) violation() *check.Violation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.checker.Violation()
}

// unwritable returns the obstacle that some producer has had no record
// acknowledged from now on. Without it, a cluster that takes nothing would pass
// as one that loses nothing.
func (l *load) unwritable() func() string {
	since := time.Now()
	return func() string {
		for name, p := range l.producers {
			l.mu.Lock()
			written, lastErr := p.acknowledgedAt.After(since), p.lastErr
			l.mu.Unlock()
			if !written {
				if p.client.BufferedProduceRecords() == 0 {
					p.send(1)
				}
				return fmt.Sprintf("no record of %s is acknowledged (last error: %v)", name, lastErr)
			}
		}
		return ""
	}
}

// finish waits for every answer, and ends the clients.
func (l *load) finish(ctx context.Context) error {
	l.stop()
	l.senders.Wait()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for name, p := range l.producers {
		if p.client.Flush(ctx) != nil {
			return fmt.Errorf("%s still has unanswered records: %w", name, context.Cause(ctx))
		}
	}
	l.close()
	return nil
}

func (l *load) close() {
	if l == nil {
		return
	}
	l.stop()
	for _, c := range l.clients {
		c.Close()
	}
	l.clients = nil
	l.senders.Wait()
	l.readers.Wait()
}

// replay tells the checker the history. franz-go does not say whether a failed
// record may have been written, so each counts as unknown.
func (l *load) replay() {
	l.replayed = true
	for _, o := range l.outcomes {
		if o.err != nil {
			l.checker.Failed(o.send, true)
		} else {
			l.checker.WasAcknowledged(o.send, o.offset)
		}
	}
	for name, records := range l.reads {
		reader := l.checker.NewReader(name)
		for _, r := range records {
			reader.WasReceived(check.TopicPartition{Topic: r.Topic, Partition: r.Partition}, r.Offset, r.Key, r.Value, nil)
		}
	}
}
