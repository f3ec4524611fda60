package chaos

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kbench/kbench/internal/faultproxy"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
)

// A fault is in force on a node until it is lifted.
type fault struct {
	on    *node
	until time.Time // zero: until a heal
	undo  []func()
}

func (r *runner) take(s scenario.Step) {
	r.sleep(s.After)
	tp := r.scenario.SplitPartition(s.Of)
	targets := r.resolve(s.Who, tp)
	if s.As != "" {
		r.aliases[s.As] = targets
	}
	switch s.Verb {
	case scenario.Wait, scenario.Writable:
		r.sleep(s.Duration)
	case scenario.Until, scenario.Expect:
		// Brokers learn of a change one by one, so even "now" has to wait.
		if unmet := r.poll(patience, func() string { return r.unmet(s.Condition, tp) }); unmet != "" {
			r.load.fail(unexpected, "at the step \"%v\", %s", s, unmet)
		}
	case scenario.Heal:
		r.logf("%v", s)
		r.heal(targets)
	case scenario.Produce:
		r.load.producers[cmp.Or(s.With, r.scenario.Producers[0].Name)].send(s.Count)
	default:
		r.logf("%v: nodes %v", s, ids(targets))
		if len(targets) == 0 {
			return // nobody has that role just now
		}
		r.outages = append(r.outages, Outage{Fault: string(s.Verb), began: time.Now()})
		others := r.nodes
		if len(s.From) > 0 {
			others = r.resolve(s.From, tp)
		}
		for _, n := range targets {
			r.inject(s, n, targets, others)
		}
	}
}

func (r *runner) inject(s scenario.Step, n *node, targets, others []*node) {
	f := &fault{on: n}
	if s.For > 0 {
		f.until = time.Now().Add(s.For)
	}
	switch s.Verb {
	case scenario.Stop, scenario.Kill, scenario.Wipe:
		r.bringDown(s.Verb, n)
		n.downs++
		f.undo = append(f.undo, func() {
			if n.downs--; n.downs == 0 {
				n.start()
			}
		})
	case scenario.Pause:
		n.signal(freezeSignal)
		n.pauses++
		f.undo = append(f.undo, func() {
			if n.pauses--; n.pauses == 0 {
				n.signal(thawSignal)
			}
		})
	case scenario.Reset:
		r.network.Reset(n.id)
		return
	default:
		slow := s.Verb == scenario.SlowFollower
		for _, other := range others {
			if other == n || !slow && slices.Contains(targets, other) {
				continue
			}
			if !slow {
				f.undo = append(f.undo, r.network.Impair(faultproxy.Fault{From: n.id, To: other.id, Delay: s.By}))
			}
			if !s.OneWay {
				f.undo = append(f.undo, r.network.Impair(faultproxy.Fault{From: other.id, To: n.id, Delay: s.By, FetchesOnly: slow}))
			}
		}
	}
	r.faults = append(r.faults, f)
}

func (r *runner) bringDown(verb scenario.Verb, n *node) {
	if verb == scenario.Stop {
		n.signal(syscall.SIGTERM)
		return
	}
	n.signal(syscall.SIGKILL)
	n.awaitExit()
	if verb == scenario.Wipe {
		if err := os.RemoveAll(n.dir); err != nil {
			r.abort(err)
		}
	}
}

func (r *runner) liftIf(due func(*fault) bool) {
	r.faults = slices.DeleteFunc(r.faults, func(f *fault) bool {
		if !due(f) {
			return false
		}
		for _, undo := range f.undo {
			undo()
		}
		return true
	})
}

func (r *runner) liftDue() {
	r.liftIf(func(f *fault) bool { return !f.until.IsZero() && time.Now().After(f.until) })
}

// heal lifts the nodes' faults, and starts those that are down for any reason.
func (r *runner) heal(nodes []*node) {
	r.liftIf(func(f *fault) bool { return slices.Contains(nodes, f.on) })
	for _, n := range nodes {
		if !n.running() {
			n.start()
		}
	}
}

func (r *runner) impaired(n *node) bool {
	return slices.ContainsFunc(r.faults, func(f *fault) bool { return f.on == n })
}

// judge gives the checker the final logs, and then what the clients were told.
func (r *runner) judge() error {
	checker := r.load.checker
	for _, t := range r.scenario.Topics {
		for index := range int32(t.Partitions) {
			if err := r.audit(checker, check.TopicPartition{Topic: t.Name, Partition: index}); err != nil {
				return err
			}
		}
	}
	r.load.replay()
	return nil
}
