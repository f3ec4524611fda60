package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

// A target is the cluster that receives the copies.
type target struct {
	admin.Cluster
	source            admin.Cluster
	replicationFactor int16
	partitions        map[string]int32 // how many each topic is known to have

	mu         sync.Mutex
	batchBytes map[string]int32 // each topic's max.message.bytes
}

func dialTarget(ctx context.Context, opts Options, source admin.Cluster) (*target, error) {
	t := &target{source: source, replicationFactor: opts.ReplicationFactor, partitions: map[string]int32{}, batchBytes: map[string]int32{}}
	client, err := connect.Dial(ctx, connect.Producer, opts.Target, opts.Stderr,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytesFn(t.batchLimit))
	t.Cluster = admin.Cluster{Client: client, Stdout: opts.Stderr, Stderr: opts.Stderr}
	return t, err
}

func (t *target) batchLimit(topic string) int32 {
	const least, most = 512, 64 << 20 // what the client allows, and what fits in a request
	t.mu.Lock()
	defer t.mu.Unlock()
	return min(max(t.batchBytes[topic], least), most)
}

// write returns once every record but the transaction markers is acknowledged.
func (t *target) write(ctx context.Context, records []*kgo.Record) (count int, err error) {
	failures := make(chan error, 1)
	for _, r := range records {
		if r.Attrs.IsControl() {
			continue
		}
		if err = t.ensure(ctx, r.Topic, r.Partition+1); err != nil || len(failures) > 0 {
			break
		}
		count++
		copied := &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp}
		t.Send(copied, func(_ *kgo.Record, err error) {
			if err == nil {
				return
			}
			select {
			case failures <- fmt.Errorf("target: the record at offset %d of %s-%d: %w", r.Offset, r.Topic, r.Partition, err):
			default:
			}
		})
	}
	t.Drain()
	close(failures)
	return count, errors.Join(err, <-failures)
}

// ensure gives the target a topic with at least count partitions.
func (t *target) ensure(ctx context.Context, topic string, count int32) error {
	known := t.partitions[topic]
	if known >= count {
		return nil
	}
	// As many as the source has, or keys would seem to belong elsewhere.
	details, err := t.source.Admin.ListTopics(ctx, topic)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	count = max(count, int32(len(details[topic].Partitions)))
	if err := t.reshape(ctx, topic, count); err != nil {
		return fmt.Errorf("target: %w", err)
	}
	if known > 0 {
		// The producer refuses a partition that it has not heard of.
		t.Drain()
		t.PurgeTopicsFromProducing(topic)
	}
	t.partitions[topic] = count
	return nil
}

// reshape creates or grows a topic and waits until the brokers know of it.
// Another mirror may be doing the same.
func (t *target) reshape(ctx context.Context, topic string, count int32) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for asked := false; ; asked = true {
		details, err := t.Admin.ListTopics(ctx, topic)
		if err != nil {
			return err
		}
		switch have := int32(len(details[topic].Partitions)); {
		case have >= count:
			if err = t.readSettings(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			}
		case asked:
		case have == 0:
			if err := t.create(ctx, topic, count); err != nil {
				return err
			}
		default:
			err := t.GrowTopics(ctx, admin.TopicFilter{Pattern: regexp.QuoteMeta(topic)}, admin.TopicLayout{Partitions: count})
			if err != nil && !errors.Is(err, kerr.InvalidPartitions) {
				return err
			}
		}
		if err := connect.Pause(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("topic %s did not come to have %d partitions: %w", topic, count, err)
		}
	}
}

// localSettings begin the names of settings that describe the source cluster,
// or that would replace or refuse old timestamps.
var localSettings = []string{
	"min.insync.replicas", "unclean.leader.election.", "leader.replication.", "follower.replication.",
	"message.timestamp.", "remote.", "local.retention.",
}

func (t *target) create(ctx context.Context, topic string, count int32) error {
	configs, err := t.source.TopicConfigs(ctx, topic)
	if err != nil {
		return err
	}
	settings := map[string]string{"message.timestamp.type": "CreateTime"}
	for _, c := range configs[topic] {
		local := slices.ContainsFunc(localSettings, func(prefix string) bool { return strings.HasPrefix(c.Key, prefix) })
		// A record that fits the source must fit the target, wherever the limit was set.
		largest := c.Key == "max.message.bytes" && c.Source != kmsg.ConfigSourceDefaultConfig
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig && !local || largest {
			settings[c.Key] = admin.Text(c.Value)
		}
	}
	return t.CreateTopic(ctx, topic, admin.TopicLayout{Partitions: count, ReplicationFactor: t.replicationFactor}, settings, true)
}

func (t *target) readSettings(ctx context.Context, topic string) error {
	configs, err := t.TopicConfigs(ctx, topic)
	if err != nil {
		return err
	}
	if configs[topic].Value("message.timestamp.type") == "LogAppendTime" {
		return fmt.Errorf("topic %s would replace the records' timestamps: set its message.timestamp.type to CreateTime", topic)
	}
	limit, err := strconv.ParseInt(configs[topic].Value("max.message.bytes"), 10, 32)
	if err != nil {
		return fmt.Errorf("max.message.bytes of topic %s: %w", topic, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batchBytes[topic] = int32(limit)
	return nil
}
