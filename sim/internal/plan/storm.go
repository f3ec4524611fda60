package plan

import (
	"slices"
	"strconv"
	"time"

	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
	"github.com/kbench/kbench/sim/internal/world"
)

// A move is one or more steps of a family, for the first partition.
type move struct {
	family Family
	steps  []scenario.Step
}

// drawStorm moves the leadership many times, faster than any timeout, while some
// replicas or their metadata lag. Faults that are drawn one by one hardly ever
// pile up like that, and it is how logs come to differ in more than one epoch.
func (d *drawing) drawStorm(allowed []Family) {
	r := d.stream("storm")
	leader, follower, controller := []string{scenario.Leader}, []string{scenario.Follower}, []string{scenario.Controller}
	replica := func() []string { return []string{strconv.Itoa(1 + r.IntN(d.Cluster.Brokers))} }
	long := func() time.Duration { return r.Between(200*ms, 900*ms).Round(ms) }
	short := func() time.Duration { return r.Between(ms, 40*ms).Round(ms) }
	one := func(family Family, s scenario.Step) move { return move{family, []scenario.Step{s}} }
	draw := func(moves ...move) {
		moves = slices.DeleteFunc(moves, func(m move) bool { return !slices.Contains(allowed, m.family) })
		if len(moves) > 0 {
			d.Steps = append(d.Steps, world.Pick(r, moves...).steps...)
		}
	}
	holdRecords := func() {
		draw(
			one(Slow, scenario.Step{Verb: scenario.SlowFollower, Who: []string{scenario.Brokers}, For: long()}),
			one(Slow, scenario.Step{Verb: scenario.SlowFollower, Who: follower, For: long() / 4}),
			one(Slow, scenario.Step{Verb: scenario.SlowFollower, Who: follower, For: long() / 8}),
			one(Slow, scenario.Step{Verb: scenario.SlowFollower, Who: replica(), For: long() / 4}),
		)
	}
	holdMetadata := func() {
		draw(
			one(Slow, scenario.Step{Verb: scenario.SlowDisk, Who: replica(), For: long(), By: long()}),
			one(Slow, scenario.Step{Verb: scenario.Delay, Who: leader, From: controller, For: long(), By: 200 * ms}),
			one(Partition, scenario.Step{Verb: scenario.Isolate, Who: controller, From: replica(), For: long()}),
			one(Pause, scenario.Step{Verb: scenario.Pause, Who: replica(), For: long()}),
		)
	}
	// Swaps leave the ISR whole, so the leadership can come back to where it was.
	onlySwaps := slices.Contains(allowed, Admin) && r.OneIn(2)
	d.Producers[0].Every = 20 * ms
	for i := range 3 + r.IntN(5) {
		if i == 0 || r.OneIn(3) {
			holdMetadata()
		}
		if i == 0 || r.OneIn(2) {
			holdRecords()
		}
		after := r.Between(20*ms, 120*ms).Round(ms)
		swap := move{Admin, []scenario.Step{
			{Verb: scenario.Reassign, Who: []string{scenario.Follower, scenario.Leader, scenario.Followers}, After: after},
			{Verb: scenario.Elect, Name: scenario.ElectPreferred, When: check.Reassignments, Within: 100 * ms},
		}}
		if onlySwaps {
			draw(swap)
			continue
		}
		draw(swap,
			one(Stop, scenario.Step{Verb: scenario.Stop, Who: leader, After: after, For: short()}),
			one(Kill, scenario.Step{Verb: scenario.Kill, Who: leader, After: after, For: short()}),
			one(Power, scenario.Step{Verb: scenario.PowerLoss, Who: replica(), After: after, For: short(), IfTolerated: true}),
			one(Power, scenario.Step{
				Verb: scenario.PowerLoss, Who: []string{scenario.Affected}, When: check.ISRProposals, Within: 200 * ms, For: short(), IfTolerated: true,
			}),
		)
	}
}
