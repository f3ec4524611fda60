package story

import (
	_ "embed"
	"html/template"
	"io"
	"slices"

	"github.com/kbench/kbench/sim/internal/check"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string

	page = template.Must(template.New("page").Parse(pageSource))
)

// A frame is a beat as page.js draws it.
type frame struct {
	Seconds   float64 `json:"seconds"`
	Kind      string  `json:"kind"`
	Text      string  `json:"text"`
	Committed int64   `json:"committed"`
	Lanes     []lane  `json:"lanes"`
}

type lane struct {
	Broker int32  `json:"broker"`
	Role   string `json:"role"`
	// Set is "ISR", "ELR" or empty, as the controller has it.
	Set string `json:"set"`
	// ISR is the broker's own belief, if it acts as leader.
	ISR           []int32         `json:"isr"`
	Epoch         int32           `json:"epoch"`
	End           int64           `json:"end"`
	HighWatermark int64           `json:"highWatermark"`
	Synced        int64           `json:"synced"`
	Log           []check.Stretch `json:"log"`
	Faults        []string        `json:"faults"`
}

func (b beat) lane(node int32) lane {
	c := b.copies[node]
	end := logEnd(c)
	l := lane{
		Broker: node, Role: "follower", Epoch: c.State.LeaderEpoch, Log: c.Log,
		End: end, HighWatermark: min(c.State.HighWatermark, end), Synced: min(c.State.SyncedEnd, end),
	}
	switch {
	case b.down(node):
		l.Role = "down"
	case !c.Open && !slices.Contains(b.Replicas, node):
		l.Role = "no replica"
	case !c.Open:
		l.Role = "offline"
	case c.State.Leads && b.HasLeader && b.Leader == node:
		l.Role, l.ISR = "leader", c.State.ISR
	case c.State.Leads:
		l.Role, l.ISR = "stale leader", c.State.ISR
	case b.HasLeader && b.Leader == node:
		l.Role = "elected"
	}
	if slices.Contains(b.ISR, node) {
		l.Set = "ISR"
	} else if slices.Contains(b.ELR, node) {
		l.Set = "ELR"
	}
	for _, f := range b.faults {
		if f.Node == node {
			l.Faults = append(l.Faults, wordings[f.Step.Verb].label)
		}
	}
	return l
}

// WriteHTML writes one page that needs no other file and no network.
func (s *Story) WriteHTML(w io.Writer) error {
	file, err := s.source.Scenario.YAML()
	if err != nil {
		return err
	}
	frames := make([]frame, len(s.beats))
	for i, b := range s.beats {
		frames[i] = frame{Seconds: b.at.Seconds(), Kind: b.kind.String(), Text: b.text, Committed: b.Committed, Lanes: []lane{}}
		for _, id := range s.brokers {
			frames[i].Lanes = append(frames[i].Lanes, b.lane(id))
		}
	}
	return page.Execute(w, struct {
		*Story
		Partition, File string
		Seed            uint64
		Frames          []frame
		Lost            []check.Stretch
		Style           template.CSS
		Script          template.JS
	}{s, s.partition, string(file), s.source.Seed, frames, s.lost, template.CSS(pageStyle), template.JS(pageScript)})
}
