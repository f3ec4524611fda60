package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/kbench/kbench/perf/internal/host"
	"github.com/kbench/kbench/perf/load"
	"github.com/kbench/kbench/perf/result"
)

// longestWarmUpStream keeps a long case from running in full just to warm up.
const longestWarmUpStream = 3 * time.Second

func (s *Session) stream(ctx context.Context, sys *system, w *workload) (result.Sample, error) {
	rate := w.Rate
	if w.RateShare > 0 && !s.warming {
		rate = math.Ceil(w.RateShare * s.stage.topRates[w.seriesName()])
	}
	sample, err := s.streamAt(ctx, sys, w, rate)
	if rate > 0 {
		sample.Set(result.Metric{Name: "offered_rate", Unit: "records/s", Better: result.Neither, Detail: w.RateShare == 0}, rate)
	}
	return sample, err
}

// streamAt runs the workload's producers and consumers once, on new topics.
func (s *Session) streamAt(ctx context.Context, sys *system, w *workload, rate float64) (sample result.Sample, err error) {
	var backlog string
	if w.BacklogRecords > 0 {
		if backlog, err = s.keptTopic(ctx, sys, w); err != nil {
			return sample, err
		}
	}
	before := s.storedBytes()
	o, err := s.streamOptions(ctx, sys, w)
	if err == nil {
		err = s.quiet(ctx, sys, w.passingBytes())
	}
	if err != nil {
		return sample, err
	}
	spent := cost{pids: sys.pids()}
	o.Produce.Rate, o.Produce.Hooks = rate, spent.hooks()
	reader := &catchUp{session: s, system: sys, workload: w, topic: backlog}
	if backlog != "" {
		o.Produce.Hooks = load.Hooks{OnBegin: func() { spent.begin(); reader.start(ctx) }, OnEnd: func() { spent.end(); reader.stop() }}
	}
	summary, err := load.Stream(ctx, o)
	if summary == nil {
		return sample, err
	}
	sample, encodeErr := spent.perGB(summary)
	if err = errors.Join(err, encodeErr, reader.addTo(&sample)); err != nil {
		return sample, err
	}
	return sample, s.discard(ctx, sys, before, o.Topics...)
}

func (s *Session) streamOptions(ctx context.Context, sys *system, w *workload) (o load.StreamOptions, err error) {
	if o.Produce, err = w.produceOptions(sys, ""); err != nil {
		return o, err
	}
	if o.Produce.Duration, o.LeadIn = w.Duration, w.LeadIn; s.warming {
		o.Produce.Duration, o.LeadIn = min(w.Duration, longestWarmUpStream), min(w.LeadIn, longestWarmUpStream)
	}
	for range w.Topics {
		topic, err := sys.createTopic(ctx, w.topic())
		if err != nil {
			return o, err
		}
		o.Topics = append(o.Topics, topic)
		for range w.Subscriptions {
			source, err := w.subscription(sys, topic)
			if err != nil {
				return o, err
			}
			o.Subscriptions = append(o.Subscriptions, source)
		}
	}
	return o, nil
}

// A catchUp reads a backlog from the disk, over and over, until it is stopped.
type catchUp struct {
	session  *Session
	system   *system
	workload *workload
	topic    string

	stop   func()
	read   *load.Summary
	cached bool // the backlog could not be dropped from the page cache
	err    error
}

func (c *catchUp) start(parent context.Context) {
	ctx, cancel := context.WithCancel(parent)
	done := make(chan struct{})
	c.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		source, err := c.workload.source(c.system, c.topic)
		for source.Consumers = 1; err == nil; {
			c.cached = !c.system.local() || evictTopic(c.session.dir, c.topic) != nil
			var pass *load.Summary
			pass, err = load.Consume(ctx, load.ConsumeOptions{Source: source, Records: int64(c.workload.BacklogRecords), Timeout: readTimeout})
			c.read = load.Sum(c.read, pass)
		}
		if ctx.Err() == nil {
			c.err = fmt.Errorf("catching up: %w", err)
		}
	}()
}

func (c *catchUp) addTo(sample *result.Sample) error {
	if c.read != nil {
		sample.Set(result.Metric{Name: "catch_up_throughput", Unit: "MB/s", Better: result.Higher}, float64(c.read.Bytes)/(1<<20)/c.read.Elapsed.Seconds())
	}
	if c.cached {
		sample.Round.Notes = append(sample.Round.Notes, "the backlog could not be dropped from the page cache, so it may not have come from the disk")
	}
	return c.err
}

// evictTopic drops a topic's segments, in whichever broker's folder, from the page cache.
func evictTopic(dir, topic string) (err error) {
	// Other topics' files vanish during the walk.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, walkErr error) error {
		if walkErr == nil && strings.HasSuffix(path, ".log") && strings.HasPrefix(filepath.Base(filepath.Dir(path)), topic+"-") {
			err = cmp.Or(err, host.Evict(path))
		}
		return nil
	})
	return err
}
