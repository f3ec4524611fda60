package reassign

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
)

// ExecuteOptions adjust Execute. Throttles are bytes a second; negative is none.
type ExecuteOptions struct {
	Additional            bool // start even while other moves are in progress
	KeepReplicationFactor bool
	Throttle, DirThrottle int64
	DirTimeout            time.Duration // for a new replica to appear, so that its folder can be chosen
}

// Execute starts the moves of a reassignment file.
func (t Tool) Execute(ctx context.Context, entries []planfile.Entry, opts ExecuteOptions) error {
	s, err := t.load(ctx, entries)
	if err != nil {
		return err
	}
	if err := s.check(entries, opts); err != nil {
		return err
	}
	dirMoves, err := t.dirMoves(ctx, entries)
	if err != nil {
		return err
	}
	if err := t.checkDirMoves(ctx, dirMoves); err != nil {
		return err
	}

	var (
		rollback []assignment
		req      kadm.AlterPartitionAssignmentsReq
	)
	for _, e := range entries {
		rollback = append(rollback, anywhere(admin.PartitionOf(e), s.settled(admin.PartitionOf(e))))
		req.Assign(e.Topic, e.Partition, e.Replicas)
	}
	t.Printf("Current partition replica assignment\n\n")
	if err := t.printJSON(rollback); err != nil {
		return err
	}
	t.Printf("\nSave this to use as the --reassignment-json-file option during rollback\n")
	if err := t.throttle(ctx, s, entries, dirMoves, opts); err != nil {
		return err
	}
	started, err := t.alter(ctx, req)
	if len(started) > 0 {
		t.Printf("Successfully started partition reassignment%s for %s\n", plural(len(started)), admin.Join(started, ","))
	}
	if err != nil {
		return err
	}
	return t.startDirMoves(ctx, dirMoves, opts.DirTimeout)
}

func (s state) check(entries []planfile.Entry, opts ExecuteOptions) error {
	live := s.Brokers.NodeIDs()
	for _, e := range entries {
		current := s.settled(admin.PartitionOf(e))
		// A broker that is down may keep a replica, but cannot be given one.
		if unknown := without(without(e.Replicas, live), current); len(unknown) > 0 {
			return e.Refuse("broker %d is not in the cluster, whose live brokers are %s", unknown[0], admin.Join(live, ","))
		}
		if opts.KeepReplicationFactor && len(e.Replicas) != len(current) {
			return e.Refuse("it changes the replication factor from %d to %d", len(current), len(e.Replicas))
		}
	}
	if len(s.moves) > 0 && !opts.Additional {
		return errors.New("a reassignment is in progress: wait for it, or add --additional to start this one too or to change the throttle")
	}
	return nil
}

// alter returns the partitions whose change the controller accepted.
func (t Tool) alter(ctx context.Context, req kadm.AlterPartitionAssignmentsReq) ([]admin.Partition, error) {
	results, err := t.Admin.AlterPartitionAssignments(ctx, req)
	var accepted []admin.Partition
	for _, r := range results.Sorted() {
		p := admin.Partition{Topic: r.Topic, Index: r.Partition}
		if r.Err == nil {
			accepted = append(accepted, p)
		}
		err = errors.Join(err, admin.Explain("partition "+p.String(), r.Err, r.ErrMessage))
	}
	return accepted, err
}

// Cancel stops those of a file's moves that are in progress.
func (t Tool) Cancel(ctx context.Context, entries []planfile.Entry, preserveThrottles bool) error {
	s, err := t.load(ctx, entries)
	if err != nil {
		return err
	}
	var req kadm.AlterPartitionAssignmentsReq
	for _, e := range entries {
		if _, moving := s.moves[admin.PartitionOf(e)]; moving {
			req.CancelAssign(e.Topic, e.Partition)
			delete(s.moves, admin.PartitionOf(e))
		}
	}
	if len(req) == 0 {
		t.Printf("None of the specified partition reassignments are active.\n")
	} else {
		cancelled, err := t.alter(ctx, req)
		if err != nil {
			return err
		}
		t.Printf("Successfully cancelled partition reassignment%s for: %s\n", plural(len(cancelled)), admin.Join(cancelled, ","))
	}
	if err := t.cancelDirMoves(ctx, entries); err != nil || preserveThrottles {
		return err
	}
	return t.clearThrottles(ctx, s, entries)
}

// List prints the moves in progress.
func (t Tool) List(ctx context.Context) error {
	moves, err := t.Moves(ctx)
	if err != nil {
		return err
	}
	if len(moves) == 0 {
		t.Printf("No partition reassignments found.\n")
		return nil
	}
	t.Printf("Current partition reassignments:\n")
	for _, p := range slices.SortedFunc(maps.Keys(moves), admin.Partition.Compare) {
		move := moves[p]
		t.Printf("%s: replicas: %s.", p, admin.Join(move.Replicas, ","))
		if len(move.Adding) > 0 {
			t.Printf(" adding: %s.", admin.Join(move.Adding, ","))
		}
		if len(move.Removing) > 0 {
			t.Printf(" removing: %s.", admin.Join(move.Removing, ","))
		}
		t.Printf("\n")
	}
	return nil
}

func plural(count int) string {
	if count == 1 {
		return ""
	}
	return "s"
}
