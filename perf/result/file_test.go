package result_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/kbench/kbench/perf/result"
)

func sample(t *testing.T) *result.Result {
	latency := hdr.New(1, 1e9, 3)
	if err := latency.RecordValues(250, 7); err != nil {
		t.Fatal(err)
	}
	encoded, err := result.EncodeHistogram(latency)
	if err != nil {
		t.Fatal(err)
	}
	return &result.Result{
		Suite: "quick", Time: time.Unix(1e9, 0).UTC(), Contestants: []result.Contestant{{Name: "kbench"}},
		Cases: []result.Case{{
			Name: "produce", Kind: "produce",
			Metrics: []result.Metric{{Name: "throughput", Unit: "MB/s", Better: result.Higher}},
			Rounds: map[string][]result.Round{"kbench": {{
				Values: map[string]float64{"throughput": 1.5}, Counters: map[string]int64{"writes": 1<<60 + 1},
				Histograms: map[string]result.Histogram{"latency": encoded},
				Records:    result.Records{Attempted: 8, Acknowledged: 7, Failed: map[string]int64{"timeout": 1}},
			}}},
		}},
	}
}

func TestRoundTrip(t *testing.T) {
	want, path := sample(t), filepath.Join(t.TempDir(), "r.json")
	if err := want.Write(path); err != nil {
		t.Fatal(err)
	}
	got, err := result.Read(path)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("read %+v, %v; wrote %+v", got, err, want)
	}
	latency, err := got.Cases[0].Rounds["kbench"][0].Histograms["latency"].Decode()
	if err != nil || latency.TotalCount() != 7 || latency.Max() != 250 {
		t.Fatalf("histogram %v, %v", latency, err)
	}
}

func TestReadNamesTheFileAndItsFault(t *testing.T) {
	data, err := sample(t).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	good := string(data)
	for name, tc := range map[string]struct {
		text string
		want error
	}{
		"saved on Windows": {"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"), nil},
		"added field":      {strings.Replace(good, "{", `{"more": 1,`, 1), nil},
		"empty":            {"", result.ErrTruncated},
		"half":             {good[:len(good)/2], result.ErrTruncated},
		"text":             {"time,commit\n", result.ErrForeign},
		"other JSON":       {`[{"name": "x"}]`, result.ErrForeign},
		"newer":            {`{"cases": 5, "format": "kbench-result", "version": 2}`, result.ErrNewer},
		"two in one":       {good + good, result.ErrDamaged},
		"no direction":     {strings.Replace(good, "higher", "up", 1), result.ErrDamaged},
		"stranger":         {strings.Replace(good, `"kbench": [`, `"other": [`, 1), result.ErrDamaged},
	} {
		path := filepath.Join(t.TempDir(), "r.json")
		if err := os.WriteFile(path, []byte(tc.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := result.Read(path)
		if !errors.Is(err, tc.want) || err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %v with the path", name, err, tc.want)
		}
	}
}
