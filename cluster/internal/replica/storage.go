package replica

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/kbench/kbench/cluster/internal/folder"
	"github.com/kbench/kbench/engine"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/net/wire"
)

// A fault is why a replica is offline. It stays so until the broker restarts,
// unless it is one of these two kinds.
type fault struct {
	corrupt   bool // another replica can replace the log
	retriable bool // the disk was full, and no fsync has failed
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func isCorrupt(err error) bool {
	_, ok := errors.AsType[*engine.CorruptionError](err)
	return ok
}

func (s *Set) logConfig(t *config.Topic) engine.Config {
	return engine.Config{
		SegmentBytes: t.SegmentBytes, SegmentMs: t.SegmentMs, IndexIntervalBytes: t.IndexIntervalBytes,
		Delete: t.Delete, Compact: t.Compact, RetentionMs: t.RetentionMs, RetentionBytes: t.RetentionBytes,
		FlushMessages: t.FlushMessages, FlushMs: t.FlushMs, DeleteRetentionMs: t.DeleteRetentionMs,
		MinCompactionLagMs: t.MinCompactionLagMs, MaxCompactionLagMs: t.MaxCompactionLagMs,
		MinCleanableDirtyRatio: t.MinCleanableDirtyRatio, ProducerExpiryMs: s.Config.ProducerIDExpiration.Milliseconds(),
	}
}

// open opens the log, with the high watermark that it is known to have had.
func (p *Partition) open(checkpoint folder.Checkpoint, out *env.Effects) {
	s := p.set
	open := func() (*engine.Log, engine.Recovery, error) {
		return s.Store.Open(s.Folder.PartitionPath(p.name), p.id.Topic, s.logConfig(p.Settings()), s.Env.WallMs())
	}
	log, recovery, err := open()
	if errors.Is(err, engine.ErrOtherTopic) {
		if err = s.evict(p.name); err == nil {
			log, recovery, err = open()
		}
	}
	if err != nil {
		p.fail(err, isFull(err), out)
		return
	}
	if recovery.DroppedBytes > 0 {
		p.logger().Warn("recovery dropped an unfinished tail", "detail", recovery.String())
	}
	if p.fault != nil {
		out.Add(s.OnHealthChange)
	}
	p.log, p.fault = log, nil
	p.restoreHighWatermark(checkpoint)
	if s.Observer != nil {
		s.Observer.LogOpened(p.observedID(), int64(log.Start()), int64(log.End()), func() []byte { return p.observedBatches(log.Start()) })
	}
}

func (p *Partition) reportAppended(from record.Offset) {
	if p.set.Observer != nil {
		p.set.Observer.LogAppended(p.observedID(), func() []byte { return p.observedBatches(from) })
	}
}

// observedBatches reads the log back, so that an observer sees what is stored.
func (p *Partition) observedBatches(from record.Offset) (batches []byte) {
	for from < p.log.End() {
		r, err := p.log.Read(from, p.log.End(), math.MaxInt32, true)
		if err == nil && r.File == nil {
			break
		}
		if err == nil {
			batches = slices.Grow(batches, int(r.Len))[:len(batches)+int(r.Len)]
			_, err = r.File.ReadAt(batches[len(batches)-int(r.Len):], r.Pos)
			r.Ref.Release()
		}
		if err != nil {
			panic(fmt.Sprintf("replica: reading %s back for the observer: %v", p.name, err))
		}
		from = r.End
	}
	return batches
}

// onWriteError goes offline, unless the disk is only full: then reads and
// retention go on, and the next write may work.
func (p *Partition) onWriteError(err error, out *env.Effects) {
	if isFull(err) && p.log.Err() == nil {
		p.set.warnFull(err)
	} else {
		p.fail(err, false, out)
	}
}

func (p *Partition) onReadError(err error, out *env.Effects) wire.Code {
	switch {
	case errors.Is(err, engine.ErrOffsetOutOfRange):
		return wire.OffsetOutOfRange
	case isCorrupt(err):
		p.fail(err, false, out)
	default:
		p.logger().Error("reading the log failed", "error", err)
	}
	return wire.KafkaStorageError
}

// fail takes the replica offline. The next heartbeat tells the controller.
func (p *Partition) fail(err error, retriable bool, out *env.Effects) {
	if p.fault == nil {
		p.logger().Error("the replica is offline", "error", err)
		out.Add(p.set.OnHealthChange)
	}
	p.resign(wire.NotLeaderOrFollower, out)
	p.abandon(false)
	p.fault = &fault{corrupt: isCorrupt(err), retriable: retriable}
}

func (p *Partition) abandon(deleted bool) {
	if p.log != nil {
		p.log.Abandon()
		p.log = nil
	}
	if p.set.Observer != nil {
		p.set.Observer.LogClosed(p.observedID(), deleted)
	}
}

// heal tries to bring an offline replica back. It waits until the controller
// has stopped counting on what the replica held.
func (p *Partition) heal(out *env.Effects) {
	switch {
	case p.fault == nil || p.state == nil || !slices.Contains(p.state.Offline, p.set.Config.NodeID):
		return
	case p.fault.corrupt && p.state.HasLeader:
		path, err := p.set.Folder.SetAside(p.name)
		if err != nil {
			p.logger().Error("setting the damaged log aside failed", "error", err)
			return
		}
		p.logger().Warn("set the damaged log aside, and fetching it again from the leader", "path", path)
	case !p.fault.retriable:
		return
	}
	p.open(folder.Checkpoint{}, out)
	p.assume(p.state, out)
}

// startJobs hands the log's slow work to the environment.
func (p *Partition) startJobs() {
	log := p.log
	for job := log.NextJob(p.set.Env.WallMs()); job != nil; job = log.NextJob(p.set.Env.WallMs()) {
		p.set.Env.Background(job.Run, func() {
			p.step(func(out *env.Effects) { p.finishJob(log, job, out) })
		})
	}
}

func (p *Partition) finishJob(log *engine.Log, job *engine.Job, out *env.Effects) {
	err := log.Finish(job)
	if job.IsCompaction() {
		out.Add(p.set.passCompactionTurn)
	}
	switch {
	case log != p.log:
		return
	case err != nil:
		p.fail(err, false, out)
		return
	case p.leader != nil && p.Settings().FlushMessages == 1:
		p.advanceHighWatermark(out)
	case p.follower != nil:
		fetcher := p.follower.fetcher
		out.Add(func() { fetcher.touch(p) })
	}
	p.changed(out)
	p.armFlush(p.set.Env.WallMs())
}

// passCompactionTurn starts a compaction that had to wait, since a store runs one
// at a time. Left to the next walk, the first logs would starve the rest.
func (s *Set) passCompactionTurn() {
	for p := range s.View().all {
		if p.Settings().Compact {
			p.step(func(*env.Effects) {
				if p.log != nil {
					p.startJobs()
				}
			})
		}
	}
}

// armFlush sees to it that flush.ms is kept when no further append comes.
func (p *Partition) armFlush(nowMs int64) {
	if p.flushArmed {
		return
	}
	dueMs, ok := p.log.SyncDueMs()
	if !ok {
		return
	}
	if p.flushTimer == nil {
		p.flushTimer = p.set.Env.NewTimer(func() {
			p.step(func(*env.Effects) {
				if p.flushArmed = false; p.log != nil {
					p.startJobs()
					p.armFlush(p.set.Env.WallMs())
				}
			})
		})
	}
	// The wait is capped so that a new setting, or a jump of the clock, shows.
	const longestMs = 1000
	p.flushArmed = true
	p.flushTimer.Reset(time.Duration(min(max(dueMs-nowMs, 1), longestMs)) * time.Millisecond)
}

// retain applies retention. Only committed records can go.
func (p *Partition) retain(out *env.Effects) {
	if p.log == nil || p.state == nil {
		return
	}
	start := p.log.Start()
	if err := p.log.Maintain(p.set.Env.WallMs(), p.highWatermark); err != nil {
		p.onWriteError(err, out)
	}
	if p.log != nil && p.log.Start() != start {
		p.readers.hint()
		p.consumers.hint()
	}
	p.changed(out)
}

func (p *Partition) compact(*env.Effects) {
	if p.log != nil && p.state != nil && p.Settings().Compact {
		p.log.RequestCompaction(p.set.Env.WallMs(), p.highWatermark)
		p.startJobs()
	}
}
