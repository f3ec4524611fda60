// Package mirror copies topics from one cluster to another, keeping each
// record's partition, key, headers and timestamp.
//
// Its position is the committed offsets of a group in the source cluster, and a
// record's offset is committed only after the target has acknowledged it from
// all in-sync replicas. So a mirror that is killed loses nothing, and the next
// repeats at most the records of one poll.
package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

// Options say what to copy, and where.
type Options struct {
	Source, Target connect.Properties // of a consumer; of a producer
	Include        string             // an admin.TopicPattern
	// UntilCaughtUp ends the run once all that was there at its start is copied.
	UntilCaughtUp bool
	// ReplicationFactor is that of the topics it creates; 0 for the target's default.
	ReplicationFactor int16
	Stdout, Stderr    io.Writer
}

const recordsPerPoll = 20_000

type mirror struct {
	Options
	source   admin.Cluster
	target   *target
	consumer *connect.Client
	copied   int64
}

// Run copies until ctx is done, a record fails or, if asked, it has caught up.
func Run(ctx context.Context, opts Options) error {
	pattern, err := admin.TopicPattern(opts.Include)
	if err != nil {
		return err
	}
	if err := opts.settle(); err != nil {
		return err
	}
	m := &mirror{Options: opts}
	// The consumer's Dial below warns of the properties that have no effect.
	source, err := connect.Dial(ctx, connect.Admin, opts.Source, io.Discard)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer source.Close()
	m.source = admin.Cluster{Client: source}
	if m.target, err = dialTarget(ctx, opts, m.source); err != nil {
		return fmt.Errorf("target: %w", err)
	}
	defer m.target.Close()
	if err := m.chooseGroup(ctx); err != nil {
		return err
	}
	goal, err := m.prepare(ctx)
	if err != nil {
		return err
	}

	m.consumer, err = connect.Dial(ctx, connect.Consumer, opts.Source, opts.Stderr,
		kgo.ConsumeRegex(), kgo.ConsumeTopics(pattern.String()),
		kgo.BlockRebalanceOnPoll(), // a partition changes hands only when its poll is committed
		kgo.KeepControlRecords())   // so that the position passes a transaction's marker
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer m.consumer.CloseAllowingRebalance()
	err = m.copy(ctx, goal)
	fmt.Fprintf(m.Stdout, "Mirrored %d records.\n", m.copied)
	return err
}

// settle fills in the mirror's defaults and refuses settings that lose records.
func (o Options) settle() error {
	o.Source.Default("auto.offset.reset", "earliest")
	o.Source.Default("isolation.level", "read_committed")
	o.Source.Default("metadata.max.age.ms", "10000") // how soon a new topic is noticed
	o.Source.Default("session.timeout.ms", "10000")  // how long a killed mirror holds up the next
	if o.UntilCaughtUp && !o.Source.Is("auto.offset.reset", "earliest") {
		return cli.Usagef("--until-caught-up copies what is there already, so it needs auto.offset.reset=earliest")
	}
	for _, required := range []struct {
		props  connect.Properties
		key    string
		values []string
	}{
		{o.Source, "enable.auto.commit", []string{"false"}},
		{o.Target, "acks", []string{"all", "-1"}},
		{o.Target, "enable.idempotence", []string{"true"}},
	} {
		required.props.Default(required.key, required.values[0])
		if value := required.props[required.key]; !required.props.Is(required.key, required.values...) {
			return cli.Usagef("%s=%s could lose or reorder records; a mirror needs %s", required.key, value, required.values[0])
		}
	}
	return nil
}

// chooseGroup names the group after the target, so that mirrors from one
// source to two clusters do not take each other's records.
func (m *mirror) chooseGroup(ctx context.Context) error {
	from, err := m.source.Admin.BrokerMetadata(ctx)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	to, err := m.target.Admin.BrokerMetadata(ctx)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	if from.Cluster == to.Cluster && slices.ContainsFunc(from.Brokers, func(a kadm.BrokerDetail) bool {
		return slices.ContainsFunc(to.Brokers, func(b kadm.BrokerDetail) bool { return connect.Address(a) == connect.Address(b) })
	}) {
		return cli.Usagef("source and target are the same cluster, %s: each copy would be copied again", from.Cluster)
	}
	m.Source["group.id"] = cmp.Or(m.Source["group.id"], "kbench-mirror-"+to.Cluster)
	return nil
}

// prepare makes the topics in the target, and returns where their logs end.
func (m *mirror) prepare(ctx context.Context) (goal map[admin.Partition]int64, err error) {
	topics, err := m.source.MatchTopics(ctx, m.Include, true)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	if len(topics) == 0 && m.UntilCaughtUp {
		return nil, fmt.Errorf("no topic of the source matches %q", m.Include)
	}
	fmt.Fprintf(m.Stderr, "Mirroring %d topics, with the position in group %s of the source.\n", len(topics), m.Source["group.id"])
	if len(topics) == 0 {
		return nil, nil
	}
	for _, t := range topics {
		if err := m.target.ensure(ctx, t.Topic, int32(len(t.Partitions))); err != nil {
			return nil, err
		}
	}
	names := admin.Names(topics)
	listEnds := m.source.Admin.ListEndOffsets
	if m.Source.Is("isolation.level", "read_committed") {
		listEnds = m.source.Admin.ListCommittedOffsets
	}
	ends, err := listEnds(ctx, names...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	goal = map[admin.Partition]int64{}
	ends.Each(func(o kadm.ListedOffset) { goal[admin.Partition{Topic: o.Topic, Index: o.Partition}] = o.Offset })
	return goal, m.dropReached(ctx, goal)
}

// dropReached deletes from goal what the group, through any of its members, has
// copied or the source no longer has.
func (m *mirror) dropReached(ctx context.Context, goal map[admin.Partition]int64) error {
	starts, err := m.source.OffsetsAt(ctx, slices.Collect(maps.Keys(goal)), admin.Earliest)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	committed, err := m.source.Committed(ctx, m.Source["group.id"])
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	for p, end := range goal {
		position, resumed := committed[p]
		if starting := m.consumer == nil; starting && resumed && position.At < starts[p] {
			fmt.Fprintf(m.Stderr, "Warning: the source deleted offsets %d to %d of %s before they were copied\n", position.At, starts[p]-1, p)
		}
		if max(position.At, starts[p]) >= end {
			delete(goal, p)
		}
	}
	return nil
}

func (m *mirror) copy(ctx context.Context, goal map[admin.Partition]int64) error {
	const checkEvery = 250 * time.Millisecond
	for checked := time.Now(); !m.UntilCaughtUp || len(goal) > 0; {
		if ctx.Err() != nil {
			if m.UntilCaughtUp {
				return fmt.Errorf("interrupted with %d partitions not caught up", len(goal))
			}
			return nil
		}
		wait, cancel := context.WithTimeout(ctx, checkEvery)
		fetches := m.consumer.PollRecords(wait, recordsPerPoll)
		cancel()
		// An interrupt lets the poll finish, so that a clean stop repeats nothing.
		if err := cmp.Or(m.deliver(context.WithoutCancel(ctx), fetches.Records()), connect.FetchError(fetches, m.Stderr)); err != nil {
			return err
		}
		m.consumer.AllowRebalance()
		if m.UntilCaughtUp && time.Since(checked) >= checkEvery {
			if err := m.dropReached(ctx, goal); err != nil && ctx.Err() == nil {
				return err
			}
			checked = time.Now()
		}
	}
	return nil
}

func (m *mirror) deliver(ctx context.Context, records []*kgo.Record) error {
	count, err := m.target.write(ctx, records)
	if err != nil {
		return err
	}
	m.copied += int64(count)
	// This covers an earlier poll whose commit failed, and is free if there is nothing new.
	if err := m.consumer.CommitUncommittedOffsets(ctx); err != nil {
		if !connect.Recoverable(err) {
			return fmt.Errorf("source: saving the position: %w", err)
		}
		fmt.Fprintf(m.Stderr, "Warning: the position was not saved, so records may be copied again: %v\n", err)
	}
	return nil
}
