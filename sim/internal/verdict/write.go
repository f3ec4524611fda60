package verdict

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kbench/kbench/sim/internal/check"
)

// WriteText writes the verdict for people.
func (v *Verdict) WriteText(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nSettings: %s\n\n", v.Remark, v.settingsLine())
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, f := range v.Findings {
		fmt.Fprintf(table, "%s\t%s\n", f.Fault, v.answer(f))
	}
	fmt.Fprintln(table)
	v.writeCounts(table)
	_ = table.Flush() // a Builder takes everything
	if len(v.Story) > 0 {
		fmt.Fprintf(&out, "\nThe shortest story found:\n%s\n", strings.Join(v.Story, "\n"))
	}
	switch {
	case v.Remedy != nil:
		fmt.Fprintf(&out, "\nSmallest change that removes the loss: %s\nConfirmed by running it: none found in %d runs.\n",
			strings.Join(v.Remedy.Changes, " "), v.Remedy.Runs)
	case v.Interrupted:
		out.WriteString("\nInterrupted: the search is incomplete.\n")
	case v.Loses() && !v.Broken():
		out.WriteString("\nNo change of settings that was tried removes the loss under these rules.\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (v *Verdict) settingsLine() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(v.Settings)) {
		pairs = append(pairs, key+"="+v.Settings[key])
	}
	return strings.Join(pairs, " ")
}

// delivered is what the producer knows of a record that it counts as done.
func (v *Verdict) delivered() check.Kind {
	if v.Settings[keyAcks] == "0" {
		return check.Sent
	}
	return check.Acknowledged
}

func (v *Verdict) answer(f Finding) string {
	switch {
	case f.Broken != "":
		return "BREAKS AN INVARIANT " + f.Broken
	case f.LossyRuns > 0:
		return fmt.Sprintf("loses %s records when %s (loss in %d of %d runs)", v.delivered(), f.When, f.LossyRuns, f.Runs)
	case f.Runs == 0:
		return "not tried"
	}
	text := fmt.Sprintf("loss: none found in %d runs", f.Runs)
	joint := "; records are "
	for _, kind := range []check.Kind{check.Duplicated, check.Reordered} {
		if f.Counts[kind] > 0 {
			text, joint = text+joint+string(kind), " and "
		}
	}
	return text
}

func (v *Verdict) writeCounts(table io.Writer) {
	kinds := counted
	if _, inGroup := v.Settings["enable.auto.commit"]; !inGroup {
		kinds = kinds[:slices.Index(kinds, check.Skipped)]
	}
	fmt.Fprintf(table, "records\t%s", v.delivered())
	for _, kind := range kinds[1:] {
		fmt.Fprintf(table, "\t%s", kind)
	}
	fmt.Fprintln(table, "\tlongest without writes")
	for _, f := range v.Findings {
		fmt.Fprint(table, f.Fault)
		for _, kind := range kinds {
			fmt.Fprintf(table, "\t%d", f.Counts[kind])
		}
		fmt.Fprintf(table, "\t%.1f simulated s\n", f.SecondsWithoutWrites)
	}
}

// WriteHTML writes the story as a page, or an uneventful run if there is none.
func (v *Verdict) WriteHTML(w io.Writer) error {
	if v.told == nil {
		return errors.New("no run was finished, so there is no page to write")
	}
	return v.told.WriteHTML(w)
}
