package kbenchtest_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cluster/kbenchtest"
)

// A shop stands for a user's application.
type shop struct {
	t      *testing.T
	ctx    context.Context
	addrs  []string
	client *kgo.Client
}

// padding makes a fetch large enough to be sent from the file.
var padding = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, 100<<10)}}

func newShop(t *testing.T, addrs []string, opts ...kgo.Opt) *shop {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &shop{t: t, ctx: ctx, addrs: addrs}
	s.client = s.connect(append(opts, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProduceRequestTimeout(time.Second), kgo.UnknownTopicRetries(-1))...)
	return s
}

func (s *shop) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.addrs...), kgo.MetadataMinAge(20*time.Millisecond))...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(client.Close)
	return client
}

func (s *shop) place(order string) {
	s.t.Helper()
	if err := s.client.ProduceSync(s.ctx, &kgo.Record{Topic: "orders", Value: []byte(order), Headers: padding}).FirstErr(); err != nil {
		s.t.Fatalf("placing %s: %v", order, err)
	}
}

func (s *shop) expect(orders string) {
	s.t.Helper()
	want, consumer := strings.Fields(orders), s.connect(kgo.ConsumeTopics("orders"))
	var got []string
	for !slices.Contains(got, want[len(want)-1]) && s.ctx.Err() == nil {
		consumer.PollFetches(s.ctx).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("read %v, want %v", got, want)
	}
}

func startWithOrders(t *testing.T, brokers int, settings map[string]string) *kbenchtest.Cluster {
	t.Parallel()
	c := kbenchtest.Start(t, kbenchtest.Config{Brokers: brokers})
	c.CreateTopic("orders", 1, settings)
	return c
}

func TestOrdersSurviveTheLeadersCrash(t *testing.T) {
	c := startWithOrders(t, 3, nil)
	s, leader := newShop(t, c.Addrs()), c.Leader("orders", 0)
	s.place("a")
	c.Crash(leader)
	s.place("b")
	if c.Leader("orders", 0) == leader {
		t.Fatal("the crashed broker still leads")
	}
	c.Restart(leader)
	c.AwaitISR("orders", 0, 1, 2, 3)
	s.expect("a b")
}

func TestAPartitionedLeaderLosesWhatOnlyItAcknowledged(t *testing.T) {
	c := startWithOrders(t, 3, nil)
	careless, leader := newShop(t, c.Addrs(), kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()), c.Leader("orders", 0)
	careless.place("a")
	careless.expect("a")
	c.Partition(leader)
	careless.place("lost")
	c.Leader("orders", 0)
	c.Heal()
	c.AwaitISR("orders", 0, 1, 2, 3)
	careful := newShop(t, c.Addrs())
	careful.place("b")
	careful.expect("a b")
}

func TestASlowFollowerLeavesTheISRAndReturns(t *testing.T) {
	c := startWithOrders(t, 3, nil)
	s, leader := newShop(t, c.Addrs()), c.Leader("orders", 0)
	slow := leader%3 + 1
	c.SlowFollower(slow, time.Hour)
	s.place("a")
	c.AwaitISR("orders", 0, leader, 6-leader-slow)
	c.Heal()
	c.AwaitISR("orders", 0, 1, 2, 3)
	s.expect("a")
}

func TestSyncedOrdersSurviveAPowerLoss(t *testing.T) {
	c := startWithOrders(t, 0, map[string]string{"flush.messages": "1"})
	s := newShop(t, c.Addrs())
	s.place("a")
	c.LosePower(1)
	c.Restart(1)
	s.place("b")
	c.Restart(1)
	s.expect("a b")
}
