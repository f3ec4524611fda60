package reassign

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

// A throttle is a rate on each broker, and a list on each topic of the
// partition:broker pairs to which it applies.
const (
	leaderRateKey       = "leader.replication.throttled.rate"
	followerRateKey     = "follower.replication.throttled.rate"
	dirRateKey          = "replica.alter.log.dirs.io.max.bytes.per.second"
	leaderReplicasKey   = "leader.replication.throttled.replicas"
	followerReplicasKey = "follower.replication.throttled.replicas"
)

func brokerEntity(id int32) admin.Entity {
	return admin.Entity{Kind: kmsg.ConfigResourceTypeBroker, Name: strconv.Itoa(int(id))}
}

func topicEntity(name string) admin.Entity {
	return admin.Entity{Kind: kmsg.ConfigResourceTypeTopic, Name: name}
}

func (t Tool) throttle(ctx context.Context, s state, entries []planfile.Entry, dirMoves []dirMove, opts ExecuteOptions) error {
	if opts.Throttle >= 0 || opts.DirThrottle >= 0 {
		t.Printf("Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is removed.\n")
	}
	if opts.Throttle >= 0 {
		if err := t.ChangeConfigs(ctx, s.throttleChanges(entries, opts.Throttle)...); err != nil {
			return err
		}
		t.Printf("The inter-broker throttle limit was set to %d B/s\n", opts.Throttle)
	}
	if opts.DirThrottle >= 0 {
		brokers := map[int32]bool{}
		for _, m := range dirMoves {
			brokers[m.broker] = brokers[m.broker] || m.needed()
		}
		for id, moving := range brokers {
			change := admin.ConfigChange{Entity: brokerEntity(id), Set: map[string]string{dirRateKey: fmt.Sprint(opts.DirThrottle)}}
			if !moving {
				continue
			}
			if err := t.ChangeConfigs(ctx, change); err != nil {
				return err
			}
		}
		t.Printf("The replica-alter-dir throttle limit was set to %d B/s\n", opts.DirThrottle)
	}
	return nil
}

// throttleChanges limits every present replica as a sender and every new one as
// a receiver. It covers the moves in progress too, since setting a topic's list
// replaces it.
func (s state) throttleChanges(entries []planfile.Entry, rate int64) []admin.ConfigChange {
	receivers := map[admin.Partition][]int32{}
	for p, move := range s.moves {
		receivers[p] = move.Adding
	}
	for _, e := range entries {
		receivers[admin.PartitionOf(e)] = without(e.Replicas, s.settled(admin.PartitionOf(e)))
	}
	leaders, followers := map[string][]string{}, map[string][]string{}
	involved := map[int32]bool{}
	for _, p := range slices.SortedFunc(maps.Keys(receivers), admin.Partition.Compare) {
		add := func(lists map[string][]string, ids []int32) {
			for _, id := range ids {
				lists[p.Topic] = append(lists[p.Topic], fmt.Sprintf("%d:%d", p.Index, id))
				involved[id] = true
			}
		}
		add(leaders, s.settled(p))
		add(followers, receivers[p])
	}

	var changes []admin.ConfigChange
	for _, topic := range slices.Sorted(maps.Keys(leaders)) {
		changes = append(changes, admin.ConfigChange{Entity: topicEntity(topic), Set: map[string]string{
			leaderReplicasKey: strings.Join(leaders[topic], ","), followerReplicasKey: strings.Join(followers[topic], ","),
		}})
	}
	for _, id := range s.Brokers.NodeIDs() {
		if involved[id] {
			changes = append(changes, admin.ConfigChange{Entity: brokerEntity(id), Set: map[string]string{
				leaderRateKey: fmt.Sprint(rate), followerRateKey: fmt.Sprint(rate),
			}})
		}
	}
	return changes
}

// clearThrottles leaves them on while any move is in progress, since the rates
// belong to brokers and so are shared by all moves.
func (t Tool) clearThrottles(ctx context.Context, s state, entries []planfile.Entry) error {
	if len(s.moves) > 0 {
		fmt.Fprintf(t.Stderr, "The throttles stay while other reassignments are in progress; run --verify again after those.\n")
		return nil
	}
	rates := []string{leaderRateKey, followerRateKey}
	if movesDirs, err := t.Supports(ctx, kmsg.AlterReplicaLogDirs); err != nil {
		return err
	} else if movesDirs {
		rates = append(rates, dirRateKey)
	}
	var (
		changes []admin.ConfigChange
		topics  []string
	)
	brokers := s.Brokers.NodeIDs()
	for _, id := range brokers {
		changes = append(changes, admin.ConfigChange{Entity: brokerEntity(id), Remove: rates})
	}
	for _, e := range entries {
		topics = append(topics, e.Topic)
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	for _, topic := range topics {
		changes = append(changes, admin.ConfigChange{Entity: topicEntity(topic), Remove: []string{leaderReplicasKey, followerReplicasKey}})
	}
	t.Printf("Clearing broker-level throttles on broker%s %s\n", plural(len(brokers)), admin.Join(brokers, ","))
	t.Printf("Clearing topic-level throttles on topic%s %s\n", plural(len(topics)), strings.Join(topics, ","))
	return t.ChangeConfigs(ctx, changes...)
}
