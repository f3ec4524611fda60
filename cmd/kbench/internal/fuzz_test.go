package internal_test

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
	"github.com/kbench/kbench/cmd/kbench/internal/console"
	"github.com/kbench/kbench/cmd/kbench/internal/dumplog"
	"github.com/kbench/kbench/cmd/kbench/internal/groups"
	"github.com/kbench/kbench/cmd/kbench/internal/loadtool"
	"github.com/kbench/kbench/cmd/kbench/internal/planfile"
	"github.com/kbench/kbench/engine/record"
)

// FuzzToolInput gives one text to every parser of the tools' flags, lines and files.
func FuzzToolInput(f *testing.F) {
	var builder record.Builder
	builder.Append(1, []byte("k"), []byte("v"), []record.Header{{Key: "h"}})
	batch, err := builder.Finish(record.None, record.NoProducer)
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{
		`{"version":1,"partitions":[{"topic":"a","partition":0,"offset":5,"replicas":[1,2],"log_dirs":["any","/x"]}],"topics":[{"topic":"a"}]}`,
		"group;topic;partition;offset\r\ng;\"a\";0;5;\r\n", "h:1,i:null\tkey\tvalue", "yyyy-MM-dd'T'HH:mm:ss:SSS 'o''clock' XXX",
		"2030-01-31T08:00:00.000+01:00", "P2DT3H4M5.5S", "a=[x,y],b=2", "orders:0-3,pay.*:1,:-5", "1,2,3", "-2", string(batch),
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		parseFlags(t, text)
		parseLine(t, text)
		path := filepath.Join(dir, "00000000000000000000")
		for _, extension := range []string{".log", ".index", ".timeindex"} {
			if err := os.WriteFile(path+extension, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_ = dumplog.Dump(io.Discard, io.Discard, []string{path + ".log", path + ".index", path + ".timeindex"}, dumplog.Options{Data: true, MaxBytes: math.MaxInt64})
		_ = dumplog.Verify(t.Context(), io.Discard, []string{dir})
		parseFile(t, path+".log")
	})
}

func parseFlags(t *testing.T, text string) {
	now := time.Date(2030, 1, 31, 8, 0, 0, 0, time.UTC)
	if format, err := loadtool.DateFormat(text); err == nil {
		format(now)
	}
	if ms, err := groups.ParseAgo(text, now); err == nil && (ms < 0 || ms > now.UnixMilli()) {
		t.Errorf("%q ago is at %d ms", text, ms)
	}
	if ms, _ := groups.ParseDatetime(text); ms < 0 {
		t.Errorf("%q is at %d ms, which means something else to a broker", text, ms)
	}
	_, _ = admin.ParseTime(text)
	_, _ = admin.ParseIDs(text, ",")
	_, _ = admin.ParseConfigList(text)
	_, _ = admin.ParsePartitionRules(text)
	_, _ = admin.TopicPattern(text)
}

func parseLine(t *testing.T, line string) {
	parser, err := console.NewParser(connect.Properties{"parse.key": "true", "parse.headers": "true"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	r, err := parser.Parse([]byte(line))
	if err != nil {
		return
	}
	var headers []string
	for _, h := range r.Headers {
		headers = append(headers, h.Key+":"+string(h.Value))
	}
	if again := strings.Join(headers, ",") + "\t" + string(r.Key) + "\t" + string(r.Value); again != line {
		t.Errorf("%q became %q", line, again)
	}
}

func parseFile(t *testing.T, path string) {
	_, _ = loadtool.ReadPayloads(path, `\n`)
	for _, read := range []func(string) ([]planfile.Entry, error){planfile.Topics, planfile.Offsets, planfile.Assignments, planfile.GroupOffsets} {
		entries, err := read(path)
		for _, e := range entries {
			if err == nil && (e.Topic == "" || e.Partition < 0 || e.Offset < -1 || len(e.LogDirs) != len(e.Replicas)) {
				t.Errorf("accepted %+v", e)
			}
		}
	}
}
