package promise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestCheckAcceptsOnlyAdditions(t *testing.T) {
	const before = "a\r\nc\r\n"
	for name, c := range map[string]struct {
		offered, accept, complaint, after string
	}{
		"the same":             {"c a a", "", "", before},
		"an addition":          {"a b c", "", "lacks:\n\tb\n", before},
		"an accepted addition": {"a b c", "1", "", "a\nb\nc\n"},
		"a removal":            {"a", "", "changed:\n\tc\n", before},
		"an accepted change":   {"a d", "1", "changed:\n\tc\n", "a\nc\nd\n"},
	} {
		t.Setenv(acceptVariable, c.accept)
		listing, got := filepath.Join(t.TempDir(), "listing"), &complaints{TB: t}
		if err := os.WriteFile(listing, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		Check(got, listing, strings.Fields(c.offered))
		after, _ := os.ReadFile(listing)
		if !strings.Contains(got.text, c.complaint) || (got.text == "") != (c.complaint == "") || string(after) != c.after {
			t.Errorf("%s: complained %q and left %q", name, got.text, after)
		}
	}
}
