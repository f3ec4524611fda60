package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/net/client"
)

const patience = 90 * time.Second

var (
	brokerAddress string
	names         atomic.Int64
)

func TestMain(m *testing.M) {
	if err := runWithBroker(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBroker(m *testing.M) error {
	dir, err := os.MkdirTemp("", "client-test")
	if err != nil {
		return err
	}
	address, stop, err := startBroker(dir, map[string]string{
		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     "100",
		"offsets.topic.num.partitions":     "2",

		"transaction.state.log.num.partitions":                        "2",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100",
	})
	if err == nil {
		brokerAddress = address
		m.Run()
		err = stop()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func briefly(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s: got %.500s, want %.500s", what, g, w)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newName(prefix string) string { return prefix + strconv.FormatInt(names.Add(1), 10) }

// properties reads "key=value" words; a later one overrides an earlier.
func properties(words ...string) map[string]string {
	props := map[string]string{}
	for _, word := range strings.Fields(strings.Join(words, " ")) {
		key, value, _ := strings.Cut(word, "=")
		props[key] = value
	}
	return props
}

func franz(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	c, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(brokerAddress), kgo.MetadataMinAge(10 * time.Millisecond)}, opts...)...)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func admin(t testing.TB) *kadm.Client { return kadm.NewClient(franz(t)) }

func newTopic(t testing.TB, partitions int32, config ...string) string {
	t.Helper()
	name := newName("topic")
	createTopic(t, name, partitions, config...)
	return name
}

// createTopic returns once every partition is served, so that no test meets a
// refusal that it did not arrange.
func createTopic(t testing.TB, name string, partitions int32, config ...string) {
	t.Helper()
	configs := map[string]*string{}
	for key, value := range properties(config...) {
		configs[key] = &value
	}
	_, err := admin(t).CreateTopic(bounded(t), partitions, 1, configs, name)
	check(t, err)
	_, err = newConsumer(t).ListOffsets(bounded(t), client.Latest, partitionsOf(name, partitions)...)
	check(t, err)
}

func partitionsOf(topic string, n int32) []client.TopicPartition {
	var parts []client.TopicPartition
	for i := range n {
		parts = append(parts, client.TopicPartition{Topic: topic, Partition: i})
	}
	return parts
}

func first(topic string) client.TopicPartition { return client.TopicPartition{Topic: topic} }

func base() string {
	return "retry.backoff.ms=10 retry.backoff.max.ms=100 socket.connection.setup.timeout.ms=30000 bootstrap.servers=" + brokerAddress
}

func producerConfig(t testing.TB, words ...string) client.ProducerConfig {
	t.Helper()
	cfg, _, err := client.ParseProducerConfig(properties(append([]string{base(), "linger.ms=0"}, words...)...))
	check(t, err)
	return cfg
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func startProducer(t testing.TB, cfg client.ProducerConfig) *client.Producer {
	t.Helper()
	p, err := client.NewProducer(bounded(t), cfg)
	check(t, err)
	t.Cleanup(func() { p.Close(ended()) })
	return p
}

func newProducer(t testing.TB, words ...string) *client.Producer {
	t.Helper()
	return startProducer(t, producerConfig(t, words...))
}

func consumerConfig(t testing.TB, words ...string) client.ConsumerConfig {
	t.Helper()
	defaults := []string{base(), "auto.offset.reset=earliest heartbeat.interval.ms=30 fetch.max.wait.ms=50 allow.auto.create.topics=false"}
	cfg, _, err := client.ParseConsumerConfig(properties(append(defaults, words...)...))
	check(t, err)
	return cfg
}

func startConsumer(t testing.TB, cfg client.ConsumerConfig) *client.Consumer {
	t.Helper()
	c, err := client.NewConsumer(bounded(t), cfg)
	check(t, err)
	t.Cleanup(func() { c.Close(ended()) })
	return c
}

func newConsumer(t testing.TB, words ...string) *client.Consumer {
	t.Helper()
	return startConsumer(t, consumerConfig(t, words...))
}

func reading(t testing.TB, topic string, partitions int32, words ...string) *client.Consumer {
	t.Helper()
	c := newConsumer(t, words...)
	check(t, c.Assign(partitionsOf(topic, partitions)...))
	return c
}

// results collects a producer's callbacks.
type results struct {
	mu   sync.Mutex
	list []client.Result
}

func (r *results) add(result client.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = append(r.list, result)
}

func (r *results) all() []client.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.list
}

func numbered(topic string, n int) *client.Message {
	return &client.Message{Topic: topic, Value: strconv.AppendInt(nil, int64(n), 10), Token: int64(n)}
}

// sendNumbers sends the values from up to end, and flushes.
func sendNumbers(t testing.TB, p *client.Producer, topic string, from, end int) []client.Result {
	t.Helper()
	var got results
	ctx := bounded(t)
	for n := from; n < end; n++ {
		check(t, p.Send(ctx, numbered(topic, n), got.add))
	}
	check(t, p.Flush(ctx))
	equal(t, "callbacks", len(got.all()), end-from)
	return got.all()
}

func fill(t testing.TB, topic string, from, end int, words ...string) {
	t.Helper()
	p := newProducer(t, append([]string{"partitioner.class=round-robin"}, words...)...)
	for _, r := range sendNumbers(t, p, topic, from, end) {
		check(t, r.Err)
	}
}

// take polls until it has at least n records.
func take(t testing.TB, c *client.Consumer, n int) []client.Record {
	t.Helper()
	var all []client.Record
	for ctx := bounded(t); len(all) < n; {
		records, err := c.Poll(ctx)
		if err != nil {
			t.Fatalf("after %d of %d records: %v", len(all), n, err)
		}
		for _, r := range records {
			all = append(all, r.Clone())
		}
	}
	return all
}

func values(records []client.Record) []string {
	list := []string{}
	for _, r := range records {
		list = append(list, string(r.Value))
	}
	return list
}

func numbers(from, end int) []string {
	list := []string{}
	for n := from; n < end; n++ {
		list = append(list, strconv.Itoa(n))
	}
	return list
}

// stored returns the values in the topic's first partition.
func stored(t testing.TB, topic string) []string {
	t.Helper()
	c := reading(t, topic, 1)
	ends, err := c.ListOffsets(bounded(t), client.Latest, first(topic))
	check(t, err)
	return values(take(t, c, int(ends[first(topic)])))
}

func wantSilence(t testing.TB, c *client.Consumer) {
	t.Helper()
	records, err := c.Poll(briefly(t, 150*time.Millisecond))
	equal(t, "records", values(records), nil)
	wantError(t, err, context.DeadlineExceeded)
}
