// Package replica keeps a broker's partitions: it leads and follows them as the
// metadata says, and decides what is committed.
//
// Each partition has a lock of its own, and no code holds two. A step changes
// state under the lock and leaves replies, wake-ups and calls to other parts as
// effects for after it.
package replica

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kbench/kbench/cluster/internal/folder"
	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/cluster/internal/peer"
	"github.com/kbench/kbench/engine"
	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/internal/observe"
	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/net/wire"
)

// Options is what a Set needs. The callbacks are effects.
type Options struct {
	Env        env.Env
	Config     *config.Server
	Logger     *slog.Logger
	Rules      rules.Rules
	Observer   observe.Observer
	Store      *engine.Store
	Folder     *folder.Folder
	Controller peer.Caller
	// OnLeadership follows the partitions of the coordinators' topic.
	OnLeadership func(Leadership)
	// OnHealthChange says that Health has something new for the controller.
	OnHealthChange func()
}

// A Set is all the replicas of one broker.
type Set struct {
	Options
	view atomic.Pointer[View]
	// image runs ahead of view while the partitions are taking it in.
	image       atomic.Pointer[meta.Image]
	brokerEpoch atomic.Int64
	closed      atomic.Bool

	proposer                         proposer
	leaderThrottle, followerThrottle throttle
	counts                           counts
	warnedFullAt                     atomic.Int64

	fetchersMu sync.Mutex // may be taken under a partition's lock
	fetchers   map[meta.BrokerID]*fetcher

	// diskMu orders the background jobs that open, close and record the logs.
	diskMu      sync.Mutex
	checkpoints []folder.Checkpoint // as stored
	swept       bool                // the folder's leftovers have been dealt with
}

// A View is an image together with this broker's replicas of it. Every replica
// has taken in the image before the view is published.
type View struct {
	Image    *meta.Image
	Settings *config.Server // with the run-time ones applied
	replicas map[meta.UUID][]*Partition
}

// New returns a set that holds nothing until Apply. It reports whether every
// log that the previous run recorded is still there.
func New(o Options) (s *Set, complete bool, err error) {
	s = &Set{Options: o, fetchers: map[meta.BrokerID]*fetcher{}}
	s.image.Store(new(meta.Image))
	s.view.Store(&View{Image: s.image.Load(), Settings: o.Config})
	s.proposer.set, s.proposer.timer = s, o.Env.NewTimer(s.proposer.resend)
	names, err := o.Folder.Partitions()
	if err != nil {
		return nil, false, err
	}
	if s.checkpoints, err = o.Folder.Checkpoints(); err != nil {
		o.Logger.Warn("ignoring the stored high watermarks", "error", err)
		return s, false, nil
	}
	return s, s.holdsAll(names), nil
}

// View returns the latest view. It takes no lock.
func (s *Set) View() *View { return s.view.Load() }

// Replica returns this broker's replica of a partition, or the code that tells
// a client why there is none.
func (v *View) Replica(t *meta.Topic, index int32) (*Partition, wire.Code) {
	if t == nil || t.Partition(index) == nil {
		return nil, wire.UnknownTopicOrPartition
	}
	if held := v.replicas[t.ID]; int(index) < len(held) && held[index] != nil {
		return held[index], wire.None
	}
	return nil, wire.NotLeaderOrFollower
}

// all visits the replicas by topic name and index.
func (v *View) all(yield func(*Partition) bool) {
	for _, t := range v.Image.Topics {
		for _, p := range v.replicas[t.ID] {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}

func (s *Set) fetcherFor(leader meta.BrokerID) *fetcher {
	s.fetchersMu.Lock()
	defer s.fetchersMu.Unlock()
	if s.fetchers[leader] == nil {
		s.fetchers[leader] = newFetcher(s, leader)
	}
	return s.fetchers[leader]
}

// warnFull logs a full disk now and then, not at every refused write.
func (s *Set) warnFull(err error) {
	const every = 10 * time.Second
	now, last := s.Env.Now(), s.warnedFullAt.Load()
	if (last == 0 || now.Sub(env.Instant(last)) > every) && s.warnedFullAt.CompareAndSwap(last, int64(now)) {
		s.Logger.Error("the disk is full: writes are refused until there is space", "error", err)
	}
}

// Health returns what a heartbeat says about the logs.
func (s *Set) Health() (offline []meta.PartitionID, logs []peer.LogReport) {
	for p := range s.View().all {
		p.mu.Lock()
		if p.fault != nil {
			offline = append(offline, p.id)
		}
		if report, ok := p.logReport(); ok {
			logs = append(logs, report)
		}
		p.mu.Unlock()
	}
	return offline, logs
}

func (p *Partition) logReport() (peer.LogReport, bool) {
	if p.state == nil || !p.state.NeedsRecovery() {
		return peer.LogReport{}, false
	}
	report := peer.LogReport{PartitionID: p.id, LeaderEpoch: p.state.LeaderEpoch, LastEpoch: NoEpoch}
	if p.log == nil {
		// After any other fault the log may be whole, so recovery waits for it.
		report.Corrupt = p.fault != nil && p.fault.corrupt
		return report, report.Corrupt
	}
	if last, ok := p.log.LastEpoch(); ok {
		report.LastEpoch = last
	}
	report.End = p.log.End()
	return report, true
}

// Close syncs and closes every log. It is slow, and belongs in a background
// job. It returns the broker epoch in which the logs were last used, and whether
// all that this broker has vouched for is on the disk.
func (s *Set) Close(out *env.Effects) (epoch meta.BrokerEpoch, clean bool, err error) {
	s.diskMu.Lock()
	defer s.diskMu.Unlock()
	s.closed.Store(true)
	clean, err = true, s.saveCheckpoints() // while the logs can still say their epochs
	for p := range s.View().all {
		p.mu.Lock()
		p.resign(wire.NotLeaderOrFollower, out)
		if p.log != nil {
			err = errors.Join(err, p.log.Close())
		}
		clean = clean && p.fault == nil
		p.log, p.state, p.fault = nil, nil, nil
		p.mu.Unlock()
	}
	return meta.BrokerEpoch(s.brokerEpoch.Load()), clean && err == nil, err
}
