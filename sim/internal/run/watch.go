package run

import (
	"fmt"
	"strconv"
	"time"

	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
)

// A Watcher follows a run, and never changes it.
type Watcher interface {
	// Step hears of each of the scenario's steps once its delays have passed,
	// with Who, From and Of resolved.
	Step(at time.Duration, s scenario.Step)
	// Fault hears what is really done to a machine.
	Fault(f Fault)
	Event(e check.Event)
	// Look is called between the world's events, once the cluster is set up.
	Look(at time.Duration, c *check.Checker)
}

// A Fault is the beginning or the end of a fault on one machine.
type Fault struct {
	At time.Duration
	// Step is resolved, has one target, and was made milder if it had to be.
	Step scenario.Step
	Node int32 // zero for a client
	Ends bool
}

// words names machines as a scenario would.
func words(machines []*machine) (list []string) {
	for _, m := range machines {
		if m.node != nil {
			list = append(list, strconv.Itoa(int(m.node.id)))
		} else {
			list = append(list, m.host.Name())
		}
	}
	return list
}

func (r *runner) resolved(s scenario.Step, targets []*machine, tp check.TopicPartition) scenario.Step {
	s.Who, s.From, s.Of = words(targets), words(r.resolve(s.From, tp)), fmt.Sprintf("%s-%d", tp.Topic, tp.Partition)
	return s
}

func (r *runner) watchStep(s scenario.Step, targets []*machine, tp check.TopicPartition) {
	if r.opts.Watcher != nil {
		r.opts.Watcher.Step(r.world.Now(), r.resolved(s, targets, tp))
	}
}

// watchFault tells of a fault's beginning. The result tells of its end.
func (r *runner) watchFault(s scenario.Step, m *machine, tp check.TopicPartition) (ends func()) {
	if r.opts.Watcher == nil {
		return func() {}
	}
	f := Fault{At: r.world.Now(), Step: r.resolved(s, []*machine{m}, tp)}
	if m.node != nil {
		f.Node = m.node.id
	}
	r.opts.Watcher.Fault(f)
	return func() {
		f.At, f.Ends = r.world.Now(), true
		r.opts.Watcher.Fault(f)
	}
}

func (r *runner) look() {
	if r.opts.Watcher != nil && r.isSetUp {
		r.opts.Watcher.Look(r.world.Now(), r.checker)
	}
}
