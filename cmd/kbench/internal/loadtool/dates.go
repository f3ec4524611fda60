package loadtool

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// layouts translate the fields of Java's SimpleDateFormat.
var layouts = map[string]string{
	"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
	"EEEE": "Monday", "EEE": "Mon", "HH": "15", "hh": "03", "h": "3", "a": "PM", "mm": "04", "m": "4", "ss": "05", "s": "5",
	"SSS": ".000", "z": "MST", "Z": "-0700", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00",
}

// datePart matches quoted text, a field, or any one character.
var datePart = regexp.MustCompile(`(?s)'(?:[^']|'')*'|y+|M+|d+|E+|H+|h+|m+|s+|S+|X+|.`)

// DateFormat returns a function that formats times by a Java date pattern.
// Each field is formatted alone, so that no literal text is taken for one.
func DateFormat(pattern string) (func(time.Time) string, error) {
	parts := datePart.FindAllString(pattern, -1)
	for _, part := range parts {
		if c := part[0] | 0x20; c >= 'a' && c <= 'z' && layouts[part] == "" || part == "'" {
			return nil, fmt.Errorf("%q in %q is not a supported date field", part, pattern)
		}
	}
	return func(t time.Time) string {
		var text strings.Builder
		for _, part := range parts {
			switch {
			case layouts[part] != "":
				part = strings.TrimPrefix(t.Format(layouts[part]), ".")
			case part == "''":
				part = "'"
			case part[0] == '\'':
				part = strings.ReplaceAll(part[1:len(part)-1], "''", "'")
			}
			text.WriteString(part)
		}
		return text.String()
	}, nil
}
