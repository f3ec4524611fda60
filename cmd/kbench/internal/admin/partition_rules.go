package admin

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

// A PartitionRule selects the partitions in [from, end) of matching topics.
type PartitionRule struct {
	topic     *regexp.Regexp
	from, end int64
}

var ruleSyntax = regexp.MustCompile(`^([^:]*)(?::(?:(\d{1,10})|(\d{0,10})-(\d{0,10}))?)?$`)

// ParsePartitionRules parses a list such as "a:1,b:0-3,c,d.*:5-".
func ParsePartitionRules(list string) ([]PartitionRule, error) {
	number := func(digits string, fallback int64) int64 {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return n
		}
		return fallback
	}
	var rules []PartitionRule
	for item := range strings.SplitSeq(list, ",") {
		m := ruleSyntax.FindStringSubmatch(strings.TrimSpace(item))
		if m == nil {
			return nil, cli.Usagef("%q is not of the form TOPIC, TOPIC:N or TOPIC:FROM-END", item)
		}
		topic, err := TopicPattern(m[1])
		if err != nil {
			return nil, err
		}
		rule := PartitionRule{topic, number(m[3], 0), number(m[4], math.MaxInt64)}
		if only := number(m[2], -1); only >= 0 {
			rule.from, rule.end = only, only+1
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// PartitionRules selects the listed partitions, or with no list all, of the
// topics that match a pattern.
func PartitionRules(pattern, list string) ([]PartitionRule, error) {
	topic, err := TopicPattern(pattern)
	if err != nil || list == "" {
		return []PartitionRule{{topic, 0, math.MaxInt64}}, err
	}
	ids, err := ParseIDs(list, ",")
	rules := make([]PartitionRule, len(ids))
	for i, id := range ids {
		rules[i] = PartitionRule{topic, int64(id), int64(id) + 1}
	}
	return rules, err
}
