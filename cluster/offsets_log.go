package cluster

import (
	"log/slog"
	"math"

	"github.com/kbench/kbench/cluster/internal/group"
	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/cluster/internal/replica"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/wire"
)

// An offsetsLog gives the group coordinator its topic, through the same
// replicated path as any producer's records.
type offsetsLog struct {
	env      env.Env
	config   *config.Server
	replicas *replica.Set
}

func (l offsetsLog) groupOptions(logger *slog.Logger) group.Options {
	topic := func(name string) *meta.Topic { return l.replicas.View().Image.Topic(name) }
	return group.Options{
		Env: l.env, Host: l, Settings: l.config.Groups, Logger: logger,
		PartitionExists: func(name string, partition int32) bool {
			t := topic(name)
			return t != nil && t.Partition(partition) != nil
		},
		TopicID: func(name string) (id [16]byte) {
			if t := topic(name); t != nil {
				id = t.ID
			}
			return id
		},
		MaxBatchBytes: func() int {
			t := topic(meta.OffsetsTopic)
			if t == nil {
				return math.MaxInt32
			}
			settings := l.replicas.View().Settings.Topic(t.Configs)
			return int(min(int64(settings.MaxMessageBytes), settings.SegmentBytes))
		},
	}
}

func (l offsetsLog) partition(index int32) (*replica.Partition, env.Instant, wire.Code) {
	view := l.replicas.View()
	p, code := view.Replica(view.Image.Topic(meta.OffsetsTopic), index)
	return p, l.env.Now().Add(l.config.Groups.CommitTimeout), code
}

func (l offsetsLog) Append(index int32, epoch record.LeaderEpoch, batch record.Batch, done func(record.Offset, wire.Code)) {
	if p, deadline, code := l.partition(index); code != wire.None {
		done(0, code)
	} else {
		p.Commit(epoch, batch, deadline, func(r replica.Result) { done(r.End, r.Code) })
	}
}

func (l offsetsLog) Read(index int32, epoch record.LeaderEpoch, from record.Offset, done func([]byte, record.Offset, wire.Code)) {
	if p, deadline, code := l.partition(index); code != wire.None {
		done(nil, from, code)
	} else {
		p.Load(epoch, from, deadline, done)
	}
}
