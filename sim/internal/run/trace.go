package run

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/internal/observe"
	"github.com/kbench/kbench/sim/internal/scenario"
	"github.com/kbench/kbench/sim/internal/world"
)

// A Trace says what to write down while a run goes on. It never changes the run.
type Trace struct {
	Level TraceLevel
	Out   io.Writer
}

// A TraceLevel includes those before it.
type TraceLevel int

// The levels.
const (
	TraceNothing TraceLevel = iota
	TraceStory              // steps, elections, ISR changes, truncations
	TraceLog                // the logs of nodes and clients, and each replica's state
	TraceWire               // every message of Kafka's protocol
)

func (r *runner) tracef(format string, args ...any) {
	if r.opts.Trace.Level > TraceNothing {
		fmt.Fprintf(r.opts.Trace.Out, "%10.6f  %s\n", r.world.Now().Seconds(), fmt.Sprintf(format, args...))
	}
}

func (r *runner) traceStep(s scenario.Step, targets []*machine) {
	switch {
	case r.opts.Trace.Level == TraceNothing:
	case len(s.Who) > 0:
		r.tracef("> %v  (%s)", s, hostNames(targets))
	default:
		r.tracef("> %v", s)
	}
}

func (r *runner) traceMessage(to *world.Conn, request kmsg.Request, response kmsg.Response) {
	kind := "request"
	body, _ := json.Marshal(request) // plain structs, which always encode
	if response != nil {
		kind = "response"
		body, _ = json.Marshal(response)
	}
	body = bytes.ReplaceAll(bytes.ReplaceAll(body, []byte(`,"UnknownTags":{}`), nil), []byte(`"`), nil)
	r.tracef("    %s -> %s: %s %s %s", to.Peer().Host().Name(), to.Host().Name(), kmsg.NameForKey(request.Key()), kind, body)
}

var silent = slog.New(slog.DiscardHandler)

func (r *runner) logger(host string) *slog.Logger {
	if r.opts.Trace.Level < TraceLog {
		return silent
	}
	return slog.New(slog.NewTextHandler(logLines{r, host}, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// logLines puts a host's log into the trace, under the simulated time.
type logLines struct {
	runner *runner
	host   string
}

func (l logLines) Write(line []byte) (int, error) {
	l.runner.tracef("  %s: %s", l.host, bytes.TrimSpace(line))
	return len(line), nil
}

// A tracingObserver writes down each change of a replica's state.
type tracingObserver struct {
	observe.Observer
	node *node
	last map[observe.PartitionID]string
}

func (t *tracingObserver) ReplicaChanged(p observe.PartitionID, s observe.Replica) {
	state := fmt.Sprintf("epoch=%d/%d start=%d hw=%d end=%d synced=%d", s.LeaderEpoch, s.PartitionEpoch, s.LogStart, s.HighWatermark, s.LogEnd, s.SyncedEnd)
	if s.Leads {
		state += fmt.Sprintf(" leads isr=%v maximal=%v proposed=%v", s.ISR, s.MaximalISR, s.ProposedISR)
	}
	if t.last[p] != state {
		t.last[p] = state
		t.node.runner.tracef("  %s: %s-%d %s", t.node.host.Name(), p.Topic, p.Index, state)
	}
	t.Observer.ReplicaChanged(p, s)
}
