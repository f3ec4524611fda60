package groups

import (
	"testing"
	"time"
)

const refused = -1

func TestParseDatetime(t *testing.T) {
	for text, want := range map[string]int64{
		"1970-01-01T01:00:00.250": 3_600_250, "1970-01-01T01:00:00Z": 3_600_000, "1970-01-01T02:00:00.000+01": 3_600_000,
		"1970-01-01T00:00:00.000-01:00": 3_600_000, "1969-12-31T23:59:59.999": 0, "1970-01-01": refused, "01/02/2030": refused,
	} {
		if got, err := ParseDatetime(text); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestParseAgo(t *testing.T) {
	for text, want := range map[string]int64{
		"PT0.5S": 99_999_500, "p1dt1h1m1s": 9_939_000, "P99999999999999999999D": 0, "P": refused, "P1DT": refused, "P1M": refused, "1h": refused,
	} {
		if got, err := ParseAgo(text, time.UnixMilli(100_000_000)); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}
