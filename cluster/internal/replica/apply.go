package replica

import (
	"maps"
	"slices"

	"github.com/kbench/kbench/cluster/internal/folder"
	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/internal/env"
)

// An update is one call of Apply.
type update struct {
	*Set
	old, next *View
	epoch     meta.BrokerEpoch
	// everything is set when partitions are affected that the image leaves alone.
	everything bool
	discarded  bool
	recovering bool
	known      map[string]folder.Checkpoint
	out        *env.Effects
}

// Apply opens, removes and reassigns replicas as the image says. It does I/O,
// and belongs in a background job. The epoch is this process's registration in
// that image. With zero there is none, and every replica stands idle: what the
// image says about this broker is meant for another process.
func (s *Set) Apply(image *meta.Image, epoch meta.BrokerEpoch, out *env.Effects) {
	s.diskMu.Lock()
	defer s.diskMu.Unlock()
	if s.closed.Load() {
		return
	}
	old := s.View()
	u := update{Set: s, old: old, epoch: epoch, out: out}
	u.next = &View{Image: image, Settings: old.Settings, replicas: make(map[meta.UUID][]*Partition, len(old.replicas))}
	u.everything = s.brokerEpoch.Swap(int64(epoch)) != int64(epoch)
	if !maps.EqualFunc(old.Image.BrokerConfigs, image.BrokerConfigs, maps.Equal) {
		u.next.Settings, u.everything = image.Settings(s.Config), true
	}
	s.leaderThrottle.setRate(u.next.Settings.LeaderThrottledRate)
	s.followerThrottle.setRate(u.next.Settings.FollowerThrottledRate)
	s.image.Store(image)

	// Removals come first, since a new topic may need an old one's folder.
	for _, t := range old.Image.Topics {
		if image.TopicByID(t.ID) != t {
			u.removeUnassigned(old.replicas[t.ID])
		}
	}
	for _, t := range image.Topics {
		u.applyTopic(t)
	}
	s.view.Store(u.next)
	u.finish()
}

func (u *update) assigned(id meta.PartitionID) bool {
	state := u.next.Image.Partition(id)
	return state != nil && slices.Contains(state.Replicas, u.Config.NodeID)
}

func (u *update) removeUnassigned(replicas []*Partition) {
	for _, p := range replicas {
		if p == nil || u.assigned(p.id) {
			continue
		}
		p.mu.Lock()
		p.assume(nil, u.out)
		p.abandon(true)
		p.fault = nil
		p.mu.Unlock()
		u.discard(p.name)
	}
}

func (u *update) discard(name string) {
	if err := u.Folder.Discard(name); err != nil {
		u.Logger.Error("removing a partition's folder failed", "partition", name, "error", err)
	}
	u.discarded = true
}

func (u *update) applyTopic(t *meta.Topic) {
	before, held := u.old.Image.TopicByID(t.ID), u.old.replicas[t.ID]
	if before == t && !u.everything {
		u.next.replicas[t.ID] = held
		return
	}
	reconfigure := u.everything || before == nil || !maps.Equal(before.Configs, t.Configs)
	settings, replicas := u.next.Settings.Topic(t.Configs), make([]*Partition, len(t.Partitions))
	for i, state := range t.Partitions {
		id := meta.PartitionID{Topic: t.ID, Index: int32(i)}
		switch {
		case !u.assigned(id):
		case i < len(held) && held[i] != nil:
			if replicas[i] = held[i]; reconfigure || before.Partitions[i] != state {
				u.applyPartition(held[i], state, &settings, false)
			}
		case u.epoch != 0:
			replicas[i] = &Partition{set: u.Set, id: id, topic: t.Name, name: folder.PartitionName(t.Name, id.Index)}
			u.applyPartition(replicas[i], state, &settings, true)
		}
	}
	u.next.replicas[t.ID] = replicas
}

func (u *update) applyPartition(p *Partition, state *meta.Partition, settings *config.Topic, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings.Store(settings)
	if isNew {
		p.open(u.checkpoint(p), u.out)
	} else if p.log != nil {
		p.log.Configure(u.logConfig(settings))
		p.armFlush(u.Env.WallMs())
	}
	if u.epoch == 0 {
		state = nil
	}
	p.assume(state, u.out)
	if f := p.follower; f != nil && !isNew {
		u.out.Add(func() { f.fetcher.touch(p) }) // it may no longer have to wait for a sync
	}
	p.heal(u.out)
	u.recovering = u.recovering || state != nil && state.NeedsRecovery()
}

func (u *update) finish() {
	if !u.swept && u.epoch != 0 {
		u.swept, u.discarded = true, true
		u.sweep()
		u.startChores()
	}
	if !slices.Equal(u.old.Image.Brokers, u.next.Image.Brokers) {
		// A follower that is caught up may have become eligible, and says nothing.
		now := u.Env.Now()
		for p := range u.next.all {
			p.mu.Lock()
			p.checkLag(now, u.out)
			p.mu.Unlock()
		}
	}
	if u.recovering {
		u.out.Add(u.OnHealthChange)
	}
	if u.discarded {
		u.emptyTrash()
	}
}

// sweep removes the partitions that were deleted or moved while this broker was
// down. Whatever this cluster did not create is left alone.
func (u *update) sweep() {
	names, err := u.Folder.Partitions()
	if err != nil {
		u.Logger.Error("listing the data folder failed", "error", err)
	}
	inUse := map[string]bool{}
	for p := range u.next.all {
		inUse[p.name] = true
	}
	for _, name := range names {
		if !inUse[name] && u.ownsFolder(name) {
			u.discard(name)
		}
	}
}

func (s *Set) ownsFolder(name string) bool {
	id, err := s.Store.TopicID(s.Folder.PartitionPath(name))
	return err == nil && meta.UUID(id).MadeBy(s.image.Load().ClusterID)
}

// evict frees a name that another topic's folder has.
func (s *Set) evict(name string) error {
	if s.ownsFolder(name) {
		defer s.emptyTrash()
		return s.Folder.Discard(name)
	}
	path, err := s.Folder.SetAside(name)
	if err == nil {
		s.Logger.Warn("moved a foreign folder out of a new partition's way", "path", path)
	}
	return err
}

func (s *Set) emptyTrash() {
	s.Env.Background(func() {
		if err := s.Folder.EmptyTrash(); err != nil {
			s.Logger.Error("deleting removed partitions failed", "error", err)
		}
	}, func() {})
}
