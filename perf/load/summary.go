package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/kbench/kbench/perf/internal/clients"
	"github.com/kbench/kbench/perf/result"
)

// A Window is what was acknowledged or received in a stretch of time.
type Window struct {
	Start   time.Time
	Elapsed time.Duration
	Records int64
	Bytes   int64 // of values when producing; of keys and values when consuming
	// Join is the part of Elapsed in which a group held no partition.
	Join       time.Duration
	MaxLatency time.Duration

	latencySumUs float64
}

// MeanLatency returns the exact mean.
func (w Window) MeanLatency() time.Duration {
	return time.Duration(1e3 * w.latencySumUs / float64(max(w.Records, 1)))
}

func (w *Window) add(other Window) {
	w.Records += other.Records
	w.Bytes += other.Bytes
	w.latencySumUs += other.latencySumUs
	w.MaxLatency = max(w.MaxLatency, other.MaxLatency)
}

// A Summary is a whole phase of a run.
type Summary struct {
	Window
	Attempted int64
	Failed    map[string]int64 // by error
	// LongestSilence is the longest time between two acknowledgements.
	LongestSilence time.Duration
	// ClientStats are the client's own counts over the phase.
	ClientStats map[string]int64
	Notes       []string

	focus     focus
	latency   *hdr.Histogram // microseconds
	clientCPU time.Duration
}

// A focus is the question that a run answers.
type focus int

const (
	// Latencies at full speed only tell how long the producer's queue is.
	onThroughput focus = iota
	onLatency
)

// Percentile returns the latency that the given percentage of records met.
func (s *Summary) Percentile(percent float64) time.Duration {
	return min(time.Duration(s.latency.ValueAtPercentile(percent))*time.Microsecond, s.MaxLatency)
}

// Sum returns phases that followed each other as one. It skips nil ones, and
// returns nil if all are.
func Sum(phases ...*Summary) (sum *Summary) {
	for _, s := range phases {
		if s == nil {
			continue
		}
		if sum == nil {
			sum = &Summary{Window: Window{Start: s.Start}, Failed: map[string]int64{}, ClientStats: map[string]int64{}, focus: s.focus, latency: newHistogram()}
		}
		sum.add(s.Window)
		sum.Elapsed, sum.Join = sum.Elapsed+s.Elapsed, sum.Join+s.Join
		sum.Attempted, sum.clientCPU = sum.Attempted+s.Attempted, sum.clientCPU+s.clientCPU
		sum.LongestSilence, sum.Notes = max(sum.LongestSilence, s.LongestSilence), append(sum.Notes, s.Notes...)
		sum.latency.Merge(s.latency)
		addCounts(sum.Failed, s.Failed)
		addCounts(sum.ClientStats, s.ClientStats)
	}
	return sum
}

func addCounts(sum, counts map[string]int64) {
	for name, count := range counts {
		sum[name] += count
	}
}

func newHistogram() *hdr.Histogram { return hdr.New(1, maxLatencyUs, 3) }

// Failure describes the records that failed, if any did.
func (s *Summary) Failure() error {
	var total int64
	var causes []string
	for _, name := range slices.Sorted(maps.Keys(s.Failed)) {
		total += s.Failed[name]
		causes = append(causes, fmt.Sprintf("%d %s", s.Failed[name], name))
	}
	if total == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d records failed: %s", total, s.Attempted, strings.Join(causes, ", "))
}

// Sample returns the phase as a round of a result.
func (s *Summary) Sample() (result.Sample, error) {
	sample := result.Sample{Round: result.Round{
		Start: s.Start.UTC(), Seconds: s.Elapsed.Seconds(), Notes: s.Notes,
		Records: result.Records{Attempted: s.Attempted, Acknowledged: s.Records, Failed: s.Failed},
	}}
	if s.focus == onThroughput {
		s.setRates(&sample)
	}
	if s.latency.TotalCount() > 0 {
		s.setLatencies(&sample)
		encoded, err := result.EncodeHistogram(s.latency)
		if err != nil {
			return sample, err
		}
		sample.Round.Histograms = map[string]result.Histogram{"latency": encoded}
	}
	if s.focus == onLatency {
		s.setRates(&sample)
	}
	if s.Join > 0 {
		sample.Set(result.Metric{Name: "join_time", Unit: "ms", Better: result.Lower}, s.Join.Seconds()*1e3)
	}
	return sample, nil
}

func (s *Summary) setRates(sample *result.Sample) {
	seconds, main := (s.Elapsed - s.Join).Seconds(), s.focus == onThroughput
	throughput := result.Metric{Name: "throughput", Unit: "MB/s", Better: result.Higher}
	if !main {
		throughput = detail(throughput.Name, throughput.Unit)
	}
	sample.Set(throughput, float64(s.Bytes)/(1<<20)/seconds)
	sample.Set(result.Metric{Name: "record_rate", Unit: "records/s", Better: result.Neither, Detail: !main}, float64(s.Records)/seconds)
	sample.Set(detail("wire_throughput", "MB/s"), float64(s.ClientStats[clients.WireBytes])/(1<<20)/seconds)
	if s.clientCPU > 0 {
		sample.Set(detail("client_cpu", "ns/record"), float64(s.clientCPU)/float64(s.Records))
	}
}

func (s *Summary) setLatencies(sample *result.Sample) {
	for _, figure := range []struct {
		name  string
		value time.Duration
		main  bool
	}{
		{"latency_p50", s.Percentile(50), true}, {"latency_p99", s.Percentile(99), true},
		{"latency_p99.9", s.Percentile(99.9), false}, {"latency_max", s.MaxLatency, false}, {"latency_mean", s.MeanLatency(), false},
	} {
		metric := detail(figure.name, "ms")
		if figure.main && s.focus == onLatency {
			metric.Better, metric.Detail = result.Lower, false
		}
		sample.Set(metric, float64(figure.value)/float64(time.Millisecond))
	}
}

func detail(name, unit string) result.Metric {
	return result.Metric{Name: name, Unit: unit, Better: result.Neither, Detail: true}
}
