package admin

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A TopicView narrows a description. With any of the first four, it holds only
// the partitions that are in one of those states.
type TopicView struct {
	UnderReplicated, Unavailable, UnderMinISR, AtMinISR bool
	// WithOverrides keeps only topics with settings of their own, and no partitions.
	WithOverrides bool
}

func (v TopicView) filtersPartitions() bool {
	return v.UnderReplicated || v.Unavailable || v.UnderMinISR || v.AtMinISR
}

func (v TopicView) shows(p kadm.PartitionDetail, replicationFactor, minISR int) bool {
	return !v.filtersPartitions() ||
		v.UnderReplicated && len(p.ISR) < replicationFactor ||
		v.Unavailable && p.Leader < 0 ||
		v.UnderMinISR && (p.Leader < 0 || len(p.ISR) < minISR) ||
		v.AtMinISR && len(p.ISR) == minISR
}

// DescribeTopics prints topics with their settings and partitions.
func (c Cluster) DescribeTopics(ctx context.Context, f TopicFilter, view TopicView) error {
	topics, err := c.selectTopics(ctx, f)
	if err != nil || len(topics) == 0 {
		return err
	}
	configs, err := c.TopicConfigs(ctx, Names(topics)...)
	if err != nil {
		return err
	}
	// Listing moves takes more rights than describing topics does.
	moves, err := c.Moves(ctx)
	if err != nil && !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return err
	}
	for _, t := range topics {
		c.describeTopic(t, configs[t.Topic], moves, view)
	}
	return nil
}

func (c Cluster) describeTopic(t kadm.TopicDetail, configs Configs, moves map[Partition]Move, view TopicView) {
	// Replicas that are being added do not count yet.
	factor := func(p kadm.PartitionDetail) int {
		adding := moves[Partition{t.Topic, p.Partition}].Adding
		return len(slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(adding, id) }))
	}
	var changed []string
	overridden := false
	for _, config := range configs {
		if config.Source != kmsg.ConfigSourceDefaultConfig {
			changed = append(changed, config.Key+"="+orNull(config.Value))
		}
		overridden = overridden || config.Source == kmsg.ConfigSourceDynamicTopicConfig
	}
	if !view.filtersPartitions() && (overridden || !view.WithOverrides) {
		c.Printf("Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s\n",
			t.Topic, topicID(t), len(t.Partitions), factor(t.Partitions[0]), strings.Join(changed, ","))
	}
	if view.WithOverrides {
		return
	}
	minISR, _ := strconv.Atoi(configs.Value("min.insync.replicas"))
	for _, p := range t.Partitions.Sorted() {
		if !view.shows(p, factor(p), minISR) {
			continue
		}
		c.Printf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s",
			t.Topic, p.Partition, nodeOrNone(p.Leader), Join(p.Replicas, ","), Join(p.ISR, ","))
		if move, ok := moves[Partition{t.Topic, p.Partition}]; ok {
			c.Printf("\tAdding Replicas: %s\tRemoving Replicas: %s", Join(move.Adding, ","), Join(move.Removing, ","))
		}
		// Metadata does not carry eligible leader replicas.
		c.Printf("\tElr: N/A\tLastKnownElr: N/A\n")
	}
}

// A Move is a reassignment in progress. Replicas holds the old and the new.
type Move struct{ Replicas, Adding, Removing []int32 }

// Moves returns every reassignment in progress.
func (c Cluster) Moves(ctx context.Context) (map[Partition]Move, error) {
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	moves := map[Partition]Move{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			moves[Partition{t.Topic, p.Partition}] = Move{p.Replicas, p.AddingReplicas, p.RemovingReplicas}
		}
	}
	return moves, kerr.ErrorForCode(resp.ErrorCode)
}

func topicID(t kadm.TopicDetail) string { return base64.RawURLEncoding.EncodeToString(t.ID[:]) }

func nodeOrNone(id int32) string {
	if id < 0 {
		return "none"
	}
	return strconv.Itoa(int(id))
}
