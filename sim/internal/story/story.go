package story

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/run"
)

// A Story follows the one partition on which a run's outcome shows.
type Story struct {
	// Title and Notes may be changed before the story is written.
	Title  string
	Notes  []string
	Result run.Result

	source    Case
	partition string
	beats     []beat
	brokers   []int32 // that ever hold the partition
	lost      []check.Stretch
}

// Tell plays the case and returns its story.
func Tell(c Case) *Story {
	var first stepLog
	result := c.play(&first)
	r := &recorder{scenario: c.Scenario, focus: c.Scenario.SplitPartition("")}
	s := &Story{Result: result, source: c, Title: title(result)}
	if first.checker != nil {
		r.focus, s.lost = chooseFocus(first.checker, result, r.focus)
	}
	r.proposals = result.Violation != nil && slices.Contains([]string{"I3", "I4"}, result.Violation.Invariant)
	about := first.anomaly
	if result.Violation != nil {
		about = result.Violation.Detail
	}
	r.transactions = transactionNames.FindAllString(about, -1)
	if c.play(r); len(r.beats) == 0 { // it failed before anything could be seen
		r.last.copies = make([]check.Copy, c.Scenario.Cluster.Nodes()+1)
		r.told = r.last
	}
	r.tellProgress()
	if result.Violation == nil && len(s.lost) > 0 {
		// How the cluster calmed down once the records had gone explains nothing.
		for i, b := range slices.Backward(r.beats) {
			if b.kind >= election || i > 0 && r.beats[i-1].holdsAny(s.lost) {
				r.beats = r.beats[:i+1]
				break
			}
		}
	}
	r.add(r.last, clause{outcome, r.retold(describeOutcome(result, s.lost))})
	s.partition, s.beats = r.focusName(), r.beats
	for _, b := range s.beats {
		s.brokers = append(s.brokers, except(b.Replicas, s.brokers)...)
	}
	slices.Sort(s.brokers)
	return s
}

var transactionNames = regexp.MustCompile(`transaction \d+ of `)

func (p picture) holdsAny(records []check.Stretch) bool {
	for _, c := range p.copies {
		for _, held := range c.Log {
			if slices.ContainsFunc(records, func(s check.Stretch) bool { return s.Epoch == held.Epoch && s.Start < held.End && held.Start < s.End }) {
				return true
			}
		}
	}
	return false
}

// chooseFocus returns the partition that a violation names, or else the one that
// lost the most, and what that lost.
func chooseFocus(c *check.Checker, result run.Result, focus check.TopicPartition) (check.TopicPartition, []check.Stretch) {
	var lost map[check.TopicPartition][]check.Stretch
	if result.Counts[check.Lost] > 0 {
		lost = c.LostRecords()
	}
	size := func(tp check.TopicPartition) (n int64) {
		for _, s := range lost[tp] {
			n += s.End - s.Start
		}
		return n
	}
	for _, p := range c.Metadata().Partitions {
		tp := check.TopicPartition{Topic: p.ID.Topic, Partition: p.ID.Index}
		name := fmt.Sprintf("%s-%d", tp.Topic, tp.Partition)
		if v := result.Violation; v != nil && slices.Contains(strings.Fields(strings.ReplaceAll(v.Detail, ":", " ")), name) {
			return tp, lost[tp]
		}
		if size(tp) > size(focus) {
			focus = tp
		}
	}
	return focus, lost[focus]
}

func title(r run.Result) string {
	switch v := r.Violation; {
	case v != nil && v.Invariant == run.Unexpected:
		return "The run does not go as its scenario expects"
	case v != nil && v.Invariant == run.Panicked:
		return "The run panics"
	case v != nil:
		return "Invariant " + v.Invariant + " breaks"
	case r.Counts[check.Lost] > 0:
		return "The run loses " + counted(r.Counts[check.Lost], "record")
	case r.Counts[check.PermittedAnomalies] > 0:
		return "A late request of the first protocol breaks a transaction"
	case r.Counts[check.Duplicated] > 0:
		return "The run duplicates " + counted(r.Counts[check.Duplicated], "record")
	case r.Counts[check.Reordered] > 0:
		return "The run reorders " + counted(r.Counts[check.Reordered], "record")
	}
	return "The run loses nothing"
}

func describeOutcome(r run.Result, lost []check.Stretch) string {
	if v := r.Violation; v != nil {
		line, _, _ := strings.Cut(v.Detail, "\n")
		return fmt.Sprintf("%s (breaks %s)", line, v.Invariant)
	}
	if n := r.Counts[check.PermittedAnomalies]; n > 0 && len(r.Losses) == 0 {
		return fmt.Sprintf("in the end: %s broken, of %d committed", counted(n, "transaction"), r.Counts[check.TransactionsCommitted])
	}
	if len(r.Losses) == 0 {
		return fmt.Sprintf("in the end: %d acknowledged, none lost, %d duplicated, %d reordered",
			r.Counts[check.Acknowledged], r.Counts[check.Duplicated], r.Counts[check.Reordered])
	}
	text := "LOST: " + counted(r.Counts[check.Lost], "record")
	if len(lost) == 1 && lost[0].End-lost[0].Start == r.Counts[check.Lost] {
		text += fmt.Sprintf(" (%s of epoch %d)", offsets(lost[0].Start, lost[0].End), lost[0].Epoch)
	}
	if len(r.Losses) > 1 {
		text += ", the largest part"
	}
	return text + ", " + mainLoss(r.Losses).Reason
}

// Lines returns the timeline: a heading, and a line for each thing that happened
// beside the state in which it left the brokers.
func (s *Story) Lines() []string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "time\t")
	for _, id := range s.brokers {
		fmt.Fprintf(table, "b%d\t", id)
	}
	fmt.Fprintf(table, "%s (columns: log end/high watermark, * acts as leader)\n", s.partition)
	for _, b := range s.beats {
		fmt.Fprintf(table, "%.3fs\t", b.at.Seconds())
		for _, id := range s.brokers {
			fmt.Fprint(table, b.cell(id), "\t")
		}
		fmt.Fprintln(table, strings.Join(strings.Fields(b.text), " "))
	}
	_ = table.Flush() // a Builder takes everything
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func (p picture) cell(node int32) string {
	c := p.copies[node]
	switch {
	case p.down(node):
		return "down"
	case !c.Open:
		return "-"
	case c.State.Leads:
		return fmt.Sprintf("%d/%d*", logEnd(c), min(c.State.HighWatermark, logEnd(c)))
	}
	return fmt.Sprintf("%d/%d", logEnd(c), min(c.State.HighWatermark, logEnd(c)))
}

// WriteText writes the title, the notes and the timeline.
func (s *Story) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(slices.Concat([]string{s.Title}, s.Notes, s.Lines()), "\n")+"\n")
	return err
}
