package groups

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

// ParseDatetime parses YYYY-MM-DDThh:mm:ss.sss into milliseconds. With no zone
// it is UTC, as in Kafka's tool.
func ParseDatetime(text string) (int64, error) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			// Negative times are ListOffsets' special values.
			return max(t.UnixMilli(), 0), nil
		}
	}
	return 0, cli.Usagef("--to-datetime %q is not of the form 2030-01-31T08:00:00.000, with or without a zone such as +01:00", text)
}

var isoDuration = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

// ParseAgo returns the time, in milliseconds, that is PnDTnHnMnS before now.
func ParseAgo(text string, now time.Time) (int64, error) {
	upper := strings.ToUpper(text)
	m := isoDuration.FindStringSubmatch(upper)
	if m == nil || upper == "P" || strings.HasSuffix(upper, "T") {
		return 0, cli.Usagef("--by-duration %q is not of the form PnDTnHnMnS, such as PT30M or P2D", text)
	}
	ms := float64(now.UnixMilli())
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(m[i+1], 64) // 0 for a part that is left out
		ms -= count * float64(unit.Milliseconds())
	}
	return int64(max(ms, 0)), nil
}
