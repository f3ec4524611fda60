package replica

import (
	"slices"
	"time"

	"github.com/kbench/kbench/cluster/internal/folder"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/internal/env"
)

// lagChecks is how often per lag limit the ISRs are looked at.
const lagChecks = 4

// startChores starts the periodic walks over all replicas.
func (s *Set) startChores() {
	s.watchLag(max(s.Config.ReplicaLagTimeMax/lagChecks, time.Millisecond))
	s.every(s.Config.ReplicaLagTimeMax/lagChecks, s.onEach((*Partition).heal))
	s.every(s.Config.RetentionCheckInterval, s.onEach((*Partition).retain))
	s.every(s.Config.CleanerBackoff, s.onEach((*Partition).compact))
	s.every(s.Config.HighWatermarkCheckpointInterval, func(*env.Effects) {
		s.diskMu.Lock()
		defer s.diskMu.Unlock()
		if s.closed.Load() {
			return
		}
		if err := s.saveCheckpoints(); isFull(err) {
			s.warnFull(err)
		} else if err != nil {
			s.Logger.Error("storing the high watermarks failed", "error", err)
		}
	})
}

// watchLag is no background job, so that the ISR never waits for a stalled disk.
func (s *Set) watchLag(interval time.Duration) {
	walk := s.onEach(func(p *Partition, out *env.Effects) { p.checkLag(s.Env.Now(), out) })
	var timer env.Timer
	timer = s.Env.NewTimer(func() {
		if s.closed.Load() {
			return
		}
		var out env.Effects
		walk(&out)
		out.Run(s.Env)
		timer.Reset(interval)
	})
	timer.Reset(interval)
}

// every runs chore as a background job, with the interval between two runs.
func (s *Set) every(interval time.Duration, chore func(*env.Effects)) {
	interval = max(interval, time.Millisecond)
	var timer env.Timer
	timer = s.Env.NewTimer(func() {
		if s.closed.Load() {
			return
		}
		var out env.Effects
		s.Env.Background(func() { chore(&out) }, func() {
			out.Run(s.Env)
			timer.Reset(interval)
		})
	})
	timer.Reset(interval)
}

func (s *Set) onEach(step func(*Partition, *env.Effects)) func(*env.Effects) {
	return func(out *env.Effects) {
		for p := range s.View().all {
			p.mu.Lock()
			step(p, out)
			p.mu.Unlock()
		}
	}
}

// saveCheckpoints stores the high watermarks, if any has moved.
func (s *Set) saveCheckpoints() error {
	if !s.swept {
		return nil // no log has been opened, and the stored ones still hold
	}
	all := make([]folder.Checkpoint, 0, len(s.checkpoints))
	for p := range s.View().all {
		p.mu.Lock()
		if p.highWatermark > 0 {
			all = append(all, folder.Checkpoint{
				Name: p.name, TopicID: p.id.Topic, HighWatermark: p.highWatermark, LeaderEpoch: p.epochBefore(p.highWatermark),
			})
		}
		p.mu.Unlock()
	}
	if slices.Equal(all, s.checkpoints) {
		return nil
	}
	err := s.Folder.SaveCheckpoints(all)
	if err == nil {
		s.checkpoints = all
	}
	return err
}

// epochBefore returns the epoch of the record before the offset, or NoEpoch.
func (p *Partition) epochBefore(offset record.Offset) record.LeaderEpoch {
	if p.log != nil && offset > p.log.Start() {
		if epoch, ok := p.log.EpochAt(offset - 1); ok {
			return epoch
		}
	}
	return NoEpoch
}

// restoreHighWatermark trusts a checkpoint only for the records that it was made
// for. Since then an election may have replaced them with uncommitted ones.
func (p *Partition) restoreHighWatermark(c folder.Checkpoint) {
	p.highWatermark = p.log.Start()
	if end := min(c.HighWatermark, p.log.End()); c.LeaderEpoch != NoEpoch && p.epochBefore(end) == c.LeaderEpoch {
		p.highWatermark = end
	}
}

// checkpoint returns what the previous run stored for p, if anything.
func (u *update) checkpoint(p *Partition) folder.Checkpoint {
	if u.swept {
		return folder.Checkpoint{}
	}
	if u.known == nil {
		u.known = make(map[string]folder.Checkpoint, len(u.checkpoints))
		for _, c := range u.checkpoints {
			u.known[c.Name] = c
		}
	}
	if c := u.known[p.name]; c.TopicID == p.id.Topic {
		return c
	}
	return folder.Checkpoint{}
}

// holdsAll reports whether each checkpoint's partition is among the sorted names.
func (s *Set) holdsAll(names []string) bool {
	all := true
	for _, c := range s.checkpoints {
		if _, found := slices.BinarySearch(names, c.Name); !found {
			all = false
			s.Logger.Error("a partition's folder is gone. Unless it was deleted on purpose or another replica holds it, its records are lost and its offsets start again at 0",
				"path", s.Folder.PartitionPath(c.Name), "committedEnd", c.HighWatermark)
		}
	}
	return all
}
