//go:build !race

package main

import (
	"os"
	"regexp"
	"testing"
)

// The race detector makes sync.Pool drop things at random, hence the build tag.
func TestExactCountersRepeatAndGate(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, "gate counters --accept counters.json", []int{0})
	t.Setenv("GOMAXPROCS", "7")
	expectRun(t, "gate counters --check counters.json", []int{0}, "Verdict: no change")

	accepted, err := os.ReadFile("counters.json")
	if err != nil {
		t.Fatal(err)
	}
	saveFile(t, "counters.json", regexp.MustCompile(`"disk-writes": \d+`).ReplaceAllString(string(accepted), `"disk-writes": 0`))
	expectRun(t, "gate counters --check counters.json", []int{1}, "broker/produce disk-writes +1", "--accept counters.json")
}
