package monitor

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kbench/kbench/internal/observe"
)

// Clients choose how many topics and groups there are, and what groups are called.
const (
	maxTopics     = 2000
	maxGroups     = 2000
	maxLags       = 5000
	maxLabelBytes = 255
)

// largest keeps at most limit items, and says how many it left out.
func largest[T any](out scrape, kind string, items []T, limit int, size func(T) int64) []T {
	put(out, omittedLabelValues, max(len(items)-limit, 0), kind)
	if len(items) <= limit {
		return items
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
	return items[:limit]
}

// label makes any bytes a short, valid label value. The checksum keeps apart
// names that differ only in what was lost.
func label(name string) string {
	if len(name) <= maxLabelBytes && utf8.ValidString(name) {
		return name
	}
	return fmt.Sprintf("%s~%08x", strings.ToValidUTF8(name[:min(len(name), maxLabelBytes)], "?"), crc32.ChecksumIEEE([]byte(name)))
}

func putTopics(out scrape, topics []observe.TopicStats) {
	busyness := func(t observe.TopicStats) int64 { return t.BytesIn + t.BytesToConsumers + t.LogBytes }
	for _, t := range largest(out, "topics", topics, maxTopics, busyness) {
		put(out, topicRecordsIn, t.RecordsIn, t.Name)
		put(out, topicBytesIn, t.BytesIn, t.Name)
		put(out, topicBytesOut, t.BytesToConsumers, t.Name)
		put(out, topicBytesCopied, t.BytesToFollowers, t.Name)
		put(out, topicLogBytes, t.LogBytes, t.Name)
	}
}

// A lag is how far one group is behind in one topic.
type lag struct {
	group, topic string
	sum, worst   int64
	partial      bool
}

func putGroups(out scrape, all []observe.GroupStats) {
	var lags []lag
	rebalancing := 0
	for _, g := range all {
		rebalancing += oneIf(g.Rebalancing)
		lags = appendLags(lags, g)
	}
	put(out, groups, len(all))
	put(out, rebalancingGroups, rebalancing)
	for _, g := range largest(out, "groups", all, maxGroups, func(g observe.GroupStats) int64 { return int64(g.Members) }) {
		put(out, groupMembers, g.Members, label(g.ID))
	}

	// A sum with a partition missing would pass for a group that is catching up.
	wanted := len(lags)
	lags = slices.DeleteFunc(lags, func(l lag) bool { return l.partial })
	put(out, groupLagUnknown, wanted-len(lags))
	for _, l := range largest(out, "lags", lags, maxLags, func(l lag) int64 { return l.sum }) {
		put(out, groupLag, l.sum, label(l.group), label(l.topic))
		put(out, groupLagMax, l.worst, label(l.group), label(l.topic))
	}
}

func appendLags(lags []lag, g observe.GroupStats) []lag {
	for i, o := range g.Offsets {
		if i == 0 || g.Offsets[i-1].Topic != o.Topic {
			lags = append(lags, lag{group: g.ID, topic: o.Topic})
		}
		l := &lags[len(lags)-1]
		l.sum, l.worst, l.partial = l.sum+o.Lag, max(l.worst, o.Lag), l.partial || !o.LagKnown
	}
	return lags
}
