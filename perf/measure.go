package perf

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kbench/kbench/perf/internal/host"
	"github.com/kbench/kbench/perf/load"
	"github.com/kbench/kbench/perf/result"
	"github.com/kbench/kbench/perf/suites"
)

const (
	readTimeout   = 30 * time.Second
	settleTimeout = 2 * time.Minute
)

// measure takes one sample. A warm-up does without the verification.
func (s *Session) measure(ctx context.Context, sys *system, w *workload, verify bool) (result.Sample, error) {
	switch w.Kind {
	case suites.Produce:
		return s.produce(ctx, sys, w, verify)
	case suites.Consume:
		return s.consume(ctx, sys, w)
	case suites.Latency:
		return s.latency(ctx, sys, w)
	case suites.Group:
		return s.group(ctx, sys, w)
	case suites.Startup:
		return s.startup(ctx, sys, w)
	case suites.Failover:
		return s.failover(ctx, sys, w)
	}
	return result.Sample{}, fmt.Errorf("there is no kind %q", w.Kind)
}

func (s *Session) produce(ctx context.Context, sys *system, w *workload, verify bool) (sample result.Sample, err error) {
	before := s.storedBytes()
	topic, err := sys.createTopic(ctx, w.topic())
	if err != nil {
		return sample, err
	}
	o, err := w.produceOptions(sys.bootstrap, topic)
	if err != nil {
		return sample, err
	}
	// A few more records open the connections and get the producer ids.
	o.WarmupRecords = min(w.records/100+int64(w.Producers), 2000)
	o.Records += o.WarmupRecords
	spent := cost{pids: sys.pids()}
	o.Hooks = spent.hooks()
	if err := s.quiet(ctx, sys, w.storedBytes()); err != nil {
		return sample, err
	}
	produced, err := load.Produce(ctx, o)
	if produced.Measured == nil {
		return sample, err
	}
	sample, encodeErr := spent.perGB(produced.Measured)
	if err = errors.Join(err, encodeErr); err == nil && verify {
		err = verifyTopic(ctx, sys, w, o, o.Records)
	}
	if err != nil {
		return sample, err
	}
	return sample, s.discard(ctx, sys, topic, before)
}

func verifyTopic(ctx context.Context, sys *system, w *workload, o load.ProduceOptions, records int64) error {
	if err := load.Verify(ctx, w.source(sys.bootstrap, o.Topic), o.Payload, records); err != nil {
		return fmt.Errorf("reading back: %w", err)
	}
	return nil
}

// keptTopic returns the topic that all rounds of a workload share. The first
// call makes it, and fills it if the workload has records.
func (s *Session) keptTopic(ctx context.Context, sys *system, w *workload) (string, error) {
	if topic, ok := sys.kept[w]; ok {
		return topic, nil
	}
	topic, err := sys.createTopic(ctx, w.topic())
	if err == nil && w.records > 0 {
		err = s.fill(ctx, sys, w, topic)
	}
	if err == nil {
		sys.kept[w] = topic
	}
	return topic, err
}

func (s *Session) fill(ctx context.Context, sys *system, w *workload, topic string) error {
	o, err := w.produceOptions(sys.bootstrap, topic)
	if err == nil {
		_, err = load.Produce(ctx, o)
	}
	if err == nil {
		err = verifyTopic(ctx, sys, w, o, o.Records)
	}
	if err == nil && sys.local() && w.storedBytes() > noticeableBytes {
		err = host.WriteBack(s.dir)
	}
	return err
}

func (s *Session) consume(ctx context.Context, sys *system, w *workload) (result.Sample, error) {
	topic, err := s.keptTopic(ctx, sys, w)
	if err == nil {
		err = s.quiet(ctx, sys, 0)
	}
	if err != nil {
		return result.Sample{}, err
	}
	spent := cost{pids: sys.pids()}
	o := load.ConsumeOptions{Source: w.source(sys.bootstrap, topic), Records: w.records, Timeout: readTimeout, Hooks: spent.hooks()}
	passes := make([]*load.Summary, w.Passes)
	for i := range passes {
		if passes[i], err = load.Consume(ctx, o); err != nil {
			return result.Sample{}, err
		}
	}
	return spent.perGB(load.Sum(passes...))
}

func (s *Session) latency(ctx context.Context, sys *system, w *workload) (sample result.Sample, err error) {
	before := s.storedBytes()
	topic, err := sys.createTopic(ctx, w.topic())
	if err != nil {
		return sample, err
	}
	o, err := w.produceOptions(sys.bootstrap, topic)
	if err == nil {
		err = s.quiet(ctx, sys, w.storedBytes())
	}
	if err != nil {
		return sample, err
	}
	spent := cost{pids: sys.pids()}
	summary, err := load.EndToEnd(ctx, load.EndToEndOptions{
		Client: w.client, Producer: o.Config, Consumer: w.source(sys.bootstrap, topic).Config,
		Topic: topic, Payload: o.Payload, Records: w.records, Hooks: spent.hooks(),
	})
	if err != nil {
		return sample, err
	}
	if sample, err = summary.Sample(); err != nil {
		return sample, err
	}
	spent.addTo(&sample, "us/record", float64(summary.Records)/1e6)
	return sample, s.discard(ctx, sys, topic, before)
}

func (s *Session) group(ctx context.Context, sys *system, w *workload) (sample result.Sample, err error) {
	topic, err := s.keptTopic(ctx, sys, w)
	if err == nil {
		err = s.quiet(ctx, sys, 0)
	}
	if err != nil {
		return sample, err
	}
	source := w.source(sys.bootstrap, topic)
	source.Config.GroupID = sys.newGroup()
	spent := cost{pids: sys.pids()}
	sample.Round.Start = time.Now().UTC()
	took, err := load.Settle(ctx, source, settleTimeout, spent.hooks())
	sample.Round.Seconds = took.Seconds()
	setTime(&sample, "time_to_settle", took)
	spent.addTo(&sample, "ms", 1e-3)
	return sample, err
}
