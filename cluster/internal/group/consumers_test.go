package group_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEachGroupReceivesEverythingAndSurplusMembersIdle(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1, 2)
	billing := []*reader{s.read("billing"), s.read("billing"), s.read("billing")}
	audit := []*reader{s.read("audit")}
	s.awaitShares(billing, 0, 1, 1)
	s.awaitShares(audit, 2)
	s.produce(0, 100, 2)
	s.awaitValues(billing, 100)
	s.awaitValues(audit, 100)

	// The idle member takes over where a leaver had committed.
	busy := slices.IndexFunc(billing, func(r *reader) bool { _, _, values := r.state(); return len(values) > 0 })
	billing[busy].Close()
	s.awaitShares(slices.Delete(slices.Clone(billing), busy, busy+1), 1, 1)
	s.produce(100, 200, 2)
	s.awaitValues(billing, 200)
}

func TestStalledConsumerIsEvicted(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1, 2)
	// It keeps sending heartbeats, but never lets go of its partitions.
	stalled := s.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("stalled"), kgo.Balancers(kgo.RangeBalancer()),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.RebalanceTimeout(time.Second), kgo.HeartbeatInterval(100*time.Millisecond))
	defer stalled.AllowRebalance()
	s.produce(0, 10, 2)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	held := stalled.PollFetches(ctx).Records()
	if len(held) == 0 {
		t.Fatal("no records")
	}

	healthy := []*reader{s.read("billing", kgo.RebalanceTimeout(time.Second))}
	s.awaitShares(healthy, 2)
	s.awaitValues(healthy, 10)
	if err := stalled.CommitRecords(ctx, held...); !errors.Is(err, kerr.UnknownMemberID) {
		t.Errorf("the evicted consumer's commit gave %v", err)
	}
	if log := s.log(); !strings.Contains(log, "member=stalled-") || !strings.Contains(log, "did not rejoin") {
		t.Error("the log does not say who was evicted and why")
	}
}

func TestCooperativeMemberKeepsWhatDoesNotMove(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1, 4)
	cooperative := kgo.Balancers(kgo.CooperativeStickyBalancer())
	readers := []*reader{s.read("billing", cooperative)}
	s.produce(0, 40, 4)
	s.awaitValues(readers, 40)
	readers = append(readers, s.read("billing", cooperative))
	s.awaitShares(readers, 2, 2)
	s.produce(40, 80, 4)
	s.awaitValues(readers, 80)
	if _, revoked, _ := readers[0].state(); revoked != 2 {
		t.Errorf("the first member gave up %d partitions, want 2", revoked)
	}
}

func TestStaticMemberRestartsWithoutARebalance(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1, 2)
	stays := s.read("billing", kgo.InstanceID("pod1"))
	s.awaitShares([]*reader{stays}, 2)
	restarts := s.read("billing", kgo.InstanceID("pod2"))
	s.awaitShares([]*reader{stays, restarts}, 1, 1)
	s.produce(0, 10, 2)
	s.awaitValues([]*reader{stays, restarts}, 10)
	_, before := stays.GroupMetadata()

	restarts.Close()
	restarted := s.read("billing", kgo.InstanceID("pod2"))
	s.produce(10, 20, 2)
	s.awaitValues([]*reader{stays, restarts, restarted}, 20)
	if _, after := restarted.GroupMetadata(); after != before {
		t.Errorf("the generation went from %d to %d", before, after)
	}
}

func TestCoordinatorFailoverLosesNoAcknowledgedCommit(t *testing.T) {
	t.Parallel()
	const partitions = 100
	s := startSite(t, 3, partitions)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	commit := func(partition int32, offset int64) bool {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", partition, offset, -1)
		return s.admin.CommitAllOffsets(ctx, "ledger", offsets) == nil
	}
	coordinator := func() int32 {
		var found kadm.FindCoordinatorResponse
		s.await("a coordinator", func() bool { found = s.admin.FindGroupCoordinators(ctx, "ledger")["ledger"]; return found.Err == nil })
		return found.NodeID
	}
	s.await("the first commit", func() bool { return commit(0, 0) })
	old := coordinator()

	// The commits go round the partitions, so that a later one does not make up
	// for the loss of an earlier one.
	acknowledged := map[int32]int64{}
	stopped := make(chan struct{})
	for offset, afterwards := int64(1), 0; afterwards < 10 && ctx.Err() == nil; offset++ {
		if offset == 20 {
			go func() { s.stop(int(old)); close(stopped) }()
			defer func() { <-stopped }()
		}
		if partition := int32(offset % partitions); commit(partition, offset) {
			acknowledged[partition] = offset
			select {
			case <-stopped:
				afterwards++
			case <-time.After(5 * time.Millisecond):
			}
		}
	}

	var fetched kadm.OffsetResponses
	s.await("the offsets", func() bool {
		var err error
		fetched, err = s.admin.FetchOffsets(ctx, "ledger")
		return err == nil
	})
	for partition, want := range acknowledged {
		if got, _ := fetched.Lookup("orders", partition); got.At < want {
			t.Errorf("partition %d is at %d, but %d was acknowledged", partition, got.At, want)
		}
	}
	if now := coordinator(); now == old {
		t.Errorf("the coordinator is still broker %d", old)
	}
}

func TestStableGroupOutlivesItsCoordinator(t *testing.T) {
	t.Parallel()
	s := startSite(t, 3, 2)
	readers := []*reader{s.read("billing"), s.read("billing")}
	s.awaitShares(readers, 1, 1)
	s.produce(0, 10, 2)
	s.awaitValues(readers, 10)
	before, err := s.admin.DescribeGroups(t.Context(), "billing")
	if err != nil {
		t.Fatal(err)
	}

	s.stop(int(before["billing"].Coordinator.NodeID))
	s.produce(10, 20, 2)
	s.awaitValues(readers, 20)
	for _, r := range readers {
		id, _ := r.GroupMetadata()
		if !slices.ContainsFunc(before["billing"].Members, func(m kadm.DescribedGroupMember) bool { return m.MemberID == id }) {
			t.Errorf("%s is a new member", id)
		}
	}
}
