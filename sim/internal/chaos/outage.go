package chaos

import (
	"slices"
	"sort"
	"time"

	"github.com/kbench/kbench/sim/internal/check"
)

// An Outage is what the producers saw from one fault until the next.
type Outage struct {
	Fault string
	// WithoutWrites is the longest that any one partition acknowledged nothing
	// while a record waited.
	WithoutWrites time.Duration
	// Latency is the longest that a record sent in that time took.
	Latency time.Duration

	began time.Time
}

// measure charges each wait to the fault under which it began.
func (l *load) measure(outages []Outage) (_ []Outage, latencies []time.Duration) {
	outages = slices.Clone(outages)
	lastAck := map[check.TopicPartition]time.Time{}
	waitingSince := map[check.TopicPartition]time.Time{} // the first send that has had no success
	for _, o := range l.outcomes {
		tp, latency := check.TopicPartition{Topic: o.send.Topic, Partition: o.send.Partition}, o.answered.Sub(o.sentAt)
		began, waiting := waitingSince[tp]
		if !waiting {
			began = o.sentAt
		}
		if o.err != nil {
			waitingSince[tp] = began
			continue
		}
		delete(waitingSince, tp)
		silence := min(o.answered.Sub(began), o.answered.Sub(lastAck[tp]))
		lastAck[tp], latencies = o.answered, append(latencies, latency)
		i := sort.Search(len(outages), func(i int) bool { return outages[i].began.After(began.Add(slack)) }) - 1
		if i >= 0 {
			outages[i].WithoutWrites, outages[i].Latency = max(outages[i].WithoutWrites, silence), max(outages[i].Latency, latency)
		}
	}
	return outages, latencies
}

// slack lets a fault be charged for the records that were in flight when it struck.
const slack = 100 * time.Millisecond
