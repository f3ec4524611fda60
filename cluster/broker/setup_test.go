package broker_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/internal/freeport"
)

type props = map[string]string

const patience = 2 * time.Minute

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func loneProps(t *testing.T, extra props) props {
	p := props{"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": t.TempDir()}
	maps.Copy(p, extra)
	return p
}

// start runs the nodes side by side, as a new quorum needs.
func start(t *testing.T, all ...props) []*broker.Broker {
	t.Helper()
	ctx, nodes, errs := bounded(t), make([]*broker.Broker, len(all)), make([]error, len(all))
	var starting sync.WaitGroup
	for i, p := range all {
		starting.Go(func() { nodes[i], errs[i] = broker.Start(ctx, broker.Config{Properties: p}) })
	}
	starting.Wait()
	for i := range nodes {
		check(t, errs[i])
		t.Cleanup(func() { check(t, nodes[i].Close()) })
	}
	return nodes
}

func startLone(t *testing.T, extra props) *broker.Broker {
	t.Helper()
	return start(t, loneProps(t, extra))[0]
}

// clusterProps returns the properties of nodes 1 to len(roles).
func clusterProps(t *testing.T, extra props, roles ...string) (all []props) {
	var voters []string
	for i, role := range roles {
		p := props{"node.id": strconv.Itoa(i + 1), "process.roles": role, "log.dirs": t.TempDir(), "controller.listener.names": "CONTROLLER",
			"controller.quorum.election.timeout.ms": "500", "controller.quorum.request.timeout.ms": "1000", "broker.heartbeat.interval.ms": "200"}
		var listeners []string
		for _, name := range []string{"broker", "controller"} {
			if !strings.Contains(role, name) {
				continue
			}
			free, err := freeport.Loopback(1)
			check(t, err)
			if name == "broker" {
				listeners = append(listeners, "PLAINTEXT://"+free[0])
			} else {
				listeners, voters = append(listeners, "CONTROLLER://"+free[0]), append(voters, fmt.Sprintf("%d@%s", i+1, free[0]))
			}
		}
		p["listeners"] = strings.Join(listeners, ",")
		all = append(all, p)
	}
	for _, p := range all {
		p["controller.quorum.voters"] = strings.Join(voters, ",")
		maps.Copy(p, extra)
	}
	return all
}

type client struct {
	*kgo.Client
	admin       *kadm.Client
	adminClient *kgo.Client
	t           *testing.T
	ctx         context.Context
	addr        string
}

func connect(t *testing.T, b *broker.Broker, opts ...kgo.Opt) client {
	t.Helper()
	base := []kgo.Opt{
		kgo.SeedBrokers(b.Addr()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.UnknownTopicRetries(-1),
	}
	c, err := kgo.NewClient(append(base, opts...)...)
	check(t, err)
	t.Cleanup(c.Close)
	// Admin calls have a client of their own: purging a topic to get fresh
	// metadata would also restart a producer's sequence numbers.
	other, err := kgo.NewClient(base...)
	check(t, err)
	t.Cleanup(other.Close)
	return client{c, kadm.NewClient(other), other, t, bounded(t), b.Addr()}
}

func (c client) create(topic string, partitions int32, factor int16, configs props) {
	c.t.Helper()
	values := map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	_, err := c.admin.CreateTopic(c.ctx, partitions, factor, values, topic)
	check(c.t, err)
}

func (c client) send(topic, value string) (*kgo.Record, error) {
	return c.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte(value)}).First()
}

// fill sends the numbers from first up to end, each in a batch of its own.
func (c client) fill(topic string, first, end int) {
	c.t.Helper()
	for n := first; n < end; n++ {
		_, err := c.send(topic, strconv.Itoa(n))
		check(c.t, err)
	}
}

// read returns the first n records of partition 0.
func (c client) read(topic string, n int) (records []*kgo.Record) {
	c.t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.addr), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	check(c.t, err)
	defer consumer.Close()
	for len(records) < n {
		records = append(records, consumer.PollFetches(c.ctx).Records()...)
		check(c.t, c.ctx.Err())
	}
	return records
}

func (c client) expectNumbers(topic string, n int) {
	c.t.Helper()
	for i, r := range c.read(topic, n) {
		if string(r.Value) != strconv.Itoa(i) {
			c.t.Fatalf("record %d of %s is %q", i, topic, r.Value)
		}
	}
}

// partitions returns nothing if the metadata cannot be had just now.
func (c client) partitions(topic string) kadm.PartitionDetails {
	c.adminClient.PurgeTopicsFromClient(topic)
	details, _ := c.admin.ListTopics(c.ctx, topic)
	return details[topic].Partitions
}

func (c client) startOffset(topic string) int64 {
	c.t.Helper()
	offsets, err := c.admin.ListStartOffsets(c.ctx, topic)
	check(c.t, err)
	return offsets[topic][0].Offset
}
