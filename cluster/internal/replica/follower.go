package replica

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/folder"
	"github.com/kbench/kbench/engine"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/net/wire"
)

// A follower is what a replica knows for one epoch in which it follows.
type follower struct {
	fetcher *fetcher
	// compared means that the leader has judged this log once. The safe protocol
	// does not care: every fetch asks again.
	compared bool
}

// A position is what a follower tells its leader.
type position struct {
	leaderEpoch, lastEpoch record.LeaderEpoch
	start, end             record.Offset
}

// A readiness says whether a partition belongs in a fetcher's next request.
type readiness int8

const (
	ready     readiness = iota
	gone                // it does not follow that leader
	syncing             // it may not report its end before a sync
	throttled           // it is catching up, and has used its share
)

func (p *Partition) follow(out *env.Effects) {
	f := &follower{fetcher: p.set.fetcherFor(p.state.Leader)}
	p.follower = f
	p.report()
	out.Add(func() { f.fetcher.touch(p) })
	// A follower's high watermark trails the leader's, so cutting there, in
	// place of asking the leader, drops committed records.
	if !p.set.Rules.On(rules.TruncateByEpoch) {
		f.compared = true
		p.truncate(p.highWatermark, out)
	}
}

func (p *Partition) position(by *fetcher, now env.Instant) (position, readiness) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.follower == nil || p.follower.fetcher != by:
		return position{}, gone
	case p.mustSync():
		return position{}, syncing
	case p.followerThrottled() && !slices.Contains(p.state.ISR, p.set.Config.NodeID) && p.set.followerThrottle.exceeded(now):
		return position{}, throttled
	}
	at := position{leaderEpoch: p.state.LeaderEpoch, lastEpoch: NoEpoch, start: p.log.DurableStart(), end: p.log.End()}
	on := p.set.Rules.On
	asksAgain := on(rules.TruncateByEpoch) && on(rules.EpochEndRounds) && on(rules.FenceFetchEpoch)
	if last, ok := p.log.LastEpoch(); ok && (asksAgain || !p.follower.compared) {
		at.lastEpoch = last
	}
	return at, ready
}

func (p *Partition) followerThrottled() bool {
	return p.Settings().FollowerThrottled.Has(p.id.Index, p.set.Config.NodeID)
}

// onFetched takes in the leader's answer to a fetch from the given position,
// whose batches have been checked. It reports whether the answer was of use.
func (p *Partition) onFetched(by *fetcher, from position, answer *kmsg.FetchResponseTopicPartition, batches []byte, out *env.Effects) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower == nil || p.follower.fetcher != by || p.state.LeaderEpoch != from.leaderEpoch || p.log.End() != from.end {
		return false // the answer to a question that no longer stands
	}
	defer p.changed(out)
	switch code := wire.Code(answer.ErrorCode); {
	case code == wire.OffsetOutOfRange && answer.LogStartOffset >= 0:
		p.startOver(record.Offset(answer.LogStartOffset), out)
		return true
	case code != wire.None:
		return false
	case answer.DivergingEpoch.Epoch >= 0:
		p.diverge(record.LeaderEpoch(answer.DivergingEpoch.Epoch), record.Offset(answer.DivergingEpoch.EndOffset), out)
		return true
	}
	p.follower.compared = true
	if len(batches) > 0 && !p.replicate(batches, out) {
		return false
	}
	p.highWatermark = max(p.highWatermark, min(record.Offset(answer.HighWatermark), p.log.End()))
	if start := min(record.Offset(answer.LogStartOffset), p.highWatermark); start > p.log.Start() {
		p.log.AdvanceStart(start)
	}
	return true
}

func (p *Partition) replicate(batches []byte, out *env.Effects) bool {
	before, nowMs := p.log.End(), p.set.Env.WallMs()
	err := p.log.Replicate(nowMs, batches)
	if p.log.End() > before {
		p.reportAppended(before)
		p.armFlush(nowMs)
	}
	if p.followerThrottled() {
		p.set.followerThrottle.spend(int64(len(batches)))
	}
	switch {
	case errors.Is(err, engine.ErrOutOfOrderOffset):
		p.logger().Error("the leader's records do not continue this log", "error", err)
	case err != nil:
		p.onWriteError(err, out)
	}
	return err == nil
}

// diverge cuts the log to where it may still match a leader whose given epoch
// ends at the given offset. If this log never had that epoch, the next fetch
// asks about an older one.
func (p *Partition) diverge(epoch record.LeaderEpoch, end record.Offset, out *env.Effects) {
	if p.set.Rules.On(rules.EpochEndRounds) {
		_, ownEnd, _ := p.log.EpochEnd(epoch)
		end = min(end, ownEnd)
	} else {
		p.follower.compared = true
	}
	p.truncate(end, out)
}

func (p *Partition) truncate(end record.Offset, out *env.Effects) {
	before := p.log.End()
	if end >= before {
		return
	}
	if end < p.log.Start() {
		p.startOver(end, out)
		return
	}
	p.withdraw(end)
	if err := p.log.TruncateTo(p.set.Env.WallMs(), end); err != nil {
		p.fail(err, folder.IsShortage(err), out)
		return
	}
	if p.set.Observer != nil {
		p.set.Observer.LogTruncated(p.observedID(), int64(p.log.End()))
	}
	if p.log.End() < p.highWatermark {
		p.logger().Warn("dropped committed records that the leader lacks", "from", p.log.End(), "to", p.highWatermark)
		p.highWatermark = p.log.End()
	} else {
		p.logger().Info("dropped uncommitted records that the leader lacks", "from", p.log.End(), "to", before)
	}
}

// startOver empties a log that has nothing in common with the leader's.
func (p *Partition) startOver(start record.Offset, out *env.Effects) {
	p.logger().Info("starting the log over at the leader's", "start", start, "oldEnd", p.log.End())
	p.withdraw(0)
	if err := p.log.Reset(start); err != nil {
		p.fail(err, folder.IsShortage(err), out)
		return
	}
	p.highWatermark = start
	if p.set.Observer != nil {
		p.set.Observer.LogReset(p.observedID(), int64(start))
	}
}
