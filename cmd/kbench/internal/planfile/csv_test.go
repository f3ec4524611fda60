package planfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestColumnsAreFoundByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets.csv")
	for text, want := range map[string]string{
		"Offset,Topic,Partition\n1500,t,2\n":             `"" t 2 1500`,
		"topic,note,partition,offset,by\nt,old,2,1500\n": `"" t 2 1500`,
		"topic;partition;offset;group\nt;2;1500;g\n":     `"g" t 2 1500`,
		"topic,partition,offset\nt,2,1,500\n":            "line 2: it has 4 fields, and the first line has 3",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		entries, err := GroupOffsets(path)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%q %s %d %d", entries[0].Group, entries[0].Topic, entries[0].Partition, entries[0].Offset)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
