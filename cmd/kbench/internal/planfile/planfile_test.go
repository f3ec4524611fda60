package planfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

type reader func(path string) ([]Entry, error)

func (read reader) from(t *testing.T, text string) ([]Entry, error) {
	path := filepath.Join(t.TempDir(), "plan")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	entries, err := read(path)
	for i := range entries {
		entries[i].place = ""
	}
	return entries, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, tc := range []struct {
		read reader
		text string
		want Entry
	}{
		{Assignments, "{\"version\": 1,\n\"partitions\": [{\"topic\": \"a\", \"partition\": 2, \"replicas\": [3, 1]}]}\n",
			Entry{Topic: "a", Partition: 2, Replicas: []int32{3, 1}, LogDirs: []string{"any", "any"}}},
		{Offsets, "{\"partitions\": [\n{\"topic\": \"a\", \"partition\": 0, \"offset\": 9007199254740993}]}", Entry{Topic: "a", Offset: 9007199254740993}},
		{GroupOffsets, "topic;partition;offset\ra;2;7\r", Entry{Topic: "a", Partition: 2, Offset: 7}},
		{GroupOffsets, "a\t2\t7\n", Entry{Topic: "a", Partition: 2, Offset: 7}},
		{GroupOffsets, "a, 2, 7\n", Entry{Topic: "a", Partition: 2, Offset: 7}},
		{GroupOffsets, "Group,Topic,Partition,Offset,\n\n\"é,g\",a,2,7,\n,,,,\n", Entry{Group: "é,g", Topic: "a", Partition: 2, Offset: 7}},
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tc.text)
		for _, text := range []string{tc.text, "\uFEFF" + tc.text, strings.ReplaceAll(tc.text, "\n", "  \r\n"), utf16} {
			if got, err := tc.read.from(t, text); err != nil || !reflect.DeepEqual(got, []Entry{tc.want}) {
				t.Errorf("%q: got %+v, %v", text, got, err)
			}
		}
	}
}

func TestRefusalsNameTheEntry(t *testing.T) {
	second := func(entry string) string {
		return `{"partitions": [{"topic": "a", "partition": 0, "replicas": [1], "offset": 1}, ` + entry + `]}`
	}
	for _, tc := range []struct {
		read       reader
		text, want string
	}{
		{Topics, "{\n\"topics\": [,]}", "line 2 is not JSON"},
		{Topics, "", "line 1 is not JSON"},
		{Topics, `{"version": 2, "topics": [{"topic": "a"}]}`, `"version" must be 1`},
		{Topics, `{"topics": ["a"]}`, "entry 1: it must be an object"},
		{Partitions, `{"partitions": []}`, `a list "partitions" of one or more`},
		{Partitions, second(`{"topic": "a"}`), `entry 2: "partition" of topic "a"`},
		{Partitions, second(`{"topic": "a", "partition": "1"}`), `entry 2: "partition" has a string`},
		{Partitions, second(`{"topic": "a", "partition": 4294967297}`), "32 bits"},
		{Partitions, second(`{"topic": "a", "partition": 0}`), "entry 2 (a-0): it repeats"},
		{Offsets, second(`{"topic": "a", "partition": 1}`), `entry 2 (a-1): "offset"`},
		{Offsets, second(`{"topic": "a", "partition": 1, "offset": -2}`), `entry 2 (a-1): "offset"`},
		{Assignments, second(`{"topic": "a", "partition": 1, "replica": [1]}`), `entry 2: unknown field "replica"`},
		{Assignments, second(`{"topic": "a", "partition": 1, "replicas": []}`), "missing or empty"},
		{Assignments, second(`{"topic": "a", "partition": 1, "replicas": [1, null]}`), "must hold broker ids"},
		{Assignments, second(`{"topic": "a", "partition": 1, "replicas": [2, 2]}`), "broker 2 twice"},
		{Assignments, second(`{"topic": "a", "partition": 1, "replicas": [2], "log_dirs": []}`), "0 items for 1 replicas"},
		{GroupOffsets, "\n", "holds no offsets"},
		{GroupOffsets, "a 0 1\n", "line 1: \"a 0 1\" is not"},
		{GroupOffsets, "a,0,1\n\na,1,1.2E+07\n", `line 3: offset "1.2E+07"`},
		{GroupOffsets, "a,0,1\na,1,1,000\n", "line 2: it has 4 fields"},
		{GroupOffsets, "g,a,0,1\ng,a,1,\n", "line 2: it has 3 fields"},
		{GroupOffsets, "a,0,1\na,0,2\n", "line 2: it repeats"},
		{GroupOffsets, strings.Repeat(" ", maxFileBytes+1), "larger than the limit"},
	} {
		_, err := tc.read.from(t, tc.text)
		if cli.StatusOf(err) != cli.BadInput || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.200q: got %v, want %s", tc.text, err, tc.want)
		}
	}
}
