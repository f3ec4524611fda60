package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

// The two times that stand for the ends of a log.
const (
	Latest   = -1
	Earliest = -2
)

// timeNames are the words for -1, -2 and so on.
var timeNames = []string{"latest", "earliest", "max-timestamp", "earliest-local", "latest-tiered", "earliest-pending-upload"}

// ParseTime parses milliseconds since 1970, or one of ListOffsets' special
// times by number or name.
func ParseTime(text string) (int64, error) {
	if i := slices.Index(timeNames, text); i >= 0 {
		return int64(-1 - i), nil
	}
	ms, err := strconv.ParseInt(text, 10, 64)
	if err != nil || ms < int64(-len(timeNames)) {
		return 0, cli.Usagef("--time %q is neither milliseconds since 1970 nor one of %s", text, strings.Join(timeNames, ", "))
	}
	return ms, nil
}

// OffsetsAt returns each partition's first offset at or after a time. One with
// no such record is left out. With an error, it still returns those it got.
func (c Cluster) OffsetsAt(ctx context.Context, partitions []Partition, timeMs int64) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	// A broker refuses to answer while it takes up a leadership, which is
	// usual just after a topic is made or moved.
	var failures []error
	for attempt := 0; len(partitions) > 0 && attempt < 20; attempt++ {
		if attempt > 0 && connect.Pause(ctx, 100*time.Millisecond) != nil {
			break
		}
		req := listOffsetsRequest(partitions, timeMs)
		partitions, failures = nil, nil
		for _, shard := range c.RequestSharded(ctx, req) {
			if shard.Err != nil {
				for _, t := range shard.Req.(*kmsg.ListOffsetsRequest).Topics {
					for _, p := range t.Partitions {
						failures = append(failures, fmt.Errorf("partition %s-%d: %w", t.Topic, p.Partition, shard.Err))
					}
				}
				continue
			}
			for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
				for _, p := range t.Partitions {
					key := Partition{t.Topic, p.Partition}
					if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
						failures = append(failures, fmt.Errorf("partition %s: %w", key, err))
						if kerr.IsRetriable(err) {
							partitions = append(partitions, key)
						}
					} else if p.Offset >= 0 {
						offsets[key] = p.Offset
					}
				}
			}
		}
		if len(failures) > len(partitions) {
			break // not all of them will pass
		}
	}
	return offsets, errors.Join(failures...)
}

func listOffsetsRequest(partitions []Partition, timeMs int64) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	for _, t := range SetOf(partitions).Sorted() {
		topic := kmsg.ListOffsetsRequestTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = index, timeMs
			topic.Partitions = append(topic.Partitions, p)
		}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

// A PartitionRule selects the partitions in [from, end) of matching topics.
type PartitionRule struct {
	topic     *regexp.Regexp
	from, end int64
}

var ruleSyntax = regexp.MustCompile(`^([^:]*)(?::(?:(\d{1,10})|(\d{0,10})-(\d{0,10}))?)?$`)

// ParsePartitionRules parses a list such as "a:1,b:0-3,c,d.*:5-".
func ParsePartitionRules(list string) ([]PartitionRule, error) {
	number := func(digits string, fallback int64) int64 {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return n
		}
		return fallback
	}
	var rules []PartitionRule
	for item := range strings.SplitSeq(list, ",") {
		m := ruleSyntax.FindStringSubmatch(strings.TrimSpace(item))
		if m == nil {
			return nil, cli.Usagef("%q is not of the form TOPIC, TOPIC:N or TOPIC:FROM-END", item)
		}
		topic, err := TopicPattern(m[1])
		if err != nil {
			return nil, err
		}
		rule := PartitionRule{topic, number(m[3], 0), number(m[4], math.MaxInt64)}
		if only := number(m[2], -1); only >= 0 {
			rule.from, rule.end = only, only+1
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// PartitionRules selects the listed partitions, or with no list all, of the
// topics that match a pattern.
func PartitionRules(pattern, list string) ([]PartitionRule, error) {
	topic, err := TopicPattern(pattern)
	if err != nil || list == "" {
		return []PartitionRule{{topic, 0, math.MaxInt64}}, err
	}
	ids, err := ParseIDs(list, ",")
	rules := make([]PartitionRule, len(ids))
	for i, id := range ids {
		rules[i] = PartitionRule{topic, int64(id), int64(id) + 1}
	}
	return rules, err
}

// PrintOffsets prints topic:partition:offset for the selected partitions.
func (c Cluster) PrintOffsets(ctx context.Context, rules []PartitionRule, timeMs int64, excludeInternal bool) error {
	topics, err := c.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	if excludeInternal {
		topics.FilterInternal()
	}
	partitions := slices.DeleteFunc(PartitionsOf(topics.TopicsSet()), func(p Partition) bool {
		return !slices.ContainsFunc(rules, func(r PartitionRule) bool {
			return r.from <= int64(p.Index) && int64(p.Index) < r.end && r.topic.MatchString(p.Topic)
		})
	})
	if len(partitions) == 0 {
		return errors.New("no partition matches")
	}
	offsets, err := c.OffsetsAt(ctx, partitions, timeMs)
	for _, p := range partitions {
		if offset, ok := offsets[p]; ok {
			c.Printf("%s:%d:%d\n", p.Topic, p.Index, offset)
		}
	}
	return err
}

// DeleteRecords moves each partition's start up to the entry's offset. It
// cannot be undone, so every entry is checked first.
func (c Cluster) DeleteRecords(ctx context.Context, entries []planfile.Entry) error {
	partitions, err := c.existing(ctx, entries)
	if err != nil {
		return err
	}
	ends, err := c.OffsetsAt(ctx, partitions, Latest)
	if err != nil {
		return err
	}
	configs, err := c.TopicConfigs(ctx, SetOf(partitions).Topics()...)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for _, e := range entries {
		if end := ends[PartitionOf(e)]; e.Offset > end {
			return e.Refuse("offset %d is past the high watermark, %d", e.Offset, end)
		}
		if policy := configs[e.Topic].Value("cleanup.policy"); policy == "compact" {
			return e.Refuse("records cannot be deleted from a topic with cleanup.policy=compact")
		}
		offsets.AddOffset(e.Topic, e.Partition, e.Offset, -1)
	}
	c.Printf("Executing records delete operation\n")
	results, err := c.Admin.DeleteRecords(ctx, offsets)
	c.Printf("Records delete operation completed:\n")
	for _, r := range results.Sorted() {
		p := Partition{r.Topic, r.Partition}
		if r.Err != nil {
			c.Printf("partition: %s\terror: %v\n", p, r.Err)
			err = errors.Join(err, fmt.Errorf("partition %s: %w", p, r.Err))
		} else {
			c.Printf("partition: %s\tlow_watermark: %d\n", p, r.LowWatermark)
		}
	}
	return err
}

// existing returns the entries' partitions, which must all exist.
func (c Cluster) existing(ctx context.Context, entries []planfile.Entry) ([]Partition, error) {
	topics, err := c.Admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return nil, err
	}
	partitions := make([]Partition, len(entries))
	for i, e := range entries {
		partitions[i] = PartitionOf(e)
	}
	return partitions, CheckExist(topics, entries)
}
