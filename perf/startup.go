package perf

import (
	"context"
	"errors"
	"time"

	"github.com/kbench/kbench/perf/internal/host"
	"github.com/kbench/kbench/perf/load"
	"github.com/kbench/kbench/perf/result"
)

// idleTime passes between the first record and the reading of idle memory.
const idleTime = 500 * time.Millisecond

// startup starts a second, empty cluster of the contestant. Times count from
// the launch of its first process, so they leave out Kafka's format step.
func (s *Session) startup(ctx context.Context, running *system, w *workload) (sample result.Sample, err error) {
	o, err := w.produceOptions(nil, newName())
	if err == nil {
		err = s.quiet(ctx, running, 0)
	}
	if err != nil {
		return sample, err
	}
	sys := newSystem(running.Contestant)
	if sys.cluster, err = sys.startCluster(ctx, s.clusterConfig()); err != nil {
		return sample, err
	}
	ready := time.Now()
	defer func() { err = errors.Join(err, sys.close()) }()
	launched := ready
	for _, node := range sys.cluster.Nodes {
		if node.StartedAt().Before(launched) {
			launched = node.StartedAt()
		}
	}

	o.Config.BootstrapServers, o.Records = sys.cluster.Addrs(), 1
	produced, err := load.Produce(ctx, o)
	if err != nil {
		return sample, err
	}
	untilAck := produced.Measured.Start.Add(produced.Measured.Elapsed).Sub(launched)
	sample.Round = result.Round{
		Start: launched.UTC(), Seconds: untilAck.Seconds(),
		Records: result.Records{Attempted: produced.Measured.Attempted, Acknowledged: produced.Measured.Records},
	}
	setTime(&sample, "time_to_ready", ready.Sub(launched))
	setTime(&sample, "time_to_first_ack", untilAck)

	if err := pause(ctx, idleTime); err != nil {
		return sample, err
	}
	if usage, ok := host.UsageOf(sys.pids()...); ok {
		sample.Set(result.Metric{Name: "idle_memory", Unit: "MB", Better: result.Lower}, float64(usage.ResidentBytes)/(1<<20))
	}
	return sample, nil
}
