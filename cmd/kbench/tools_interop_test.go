//go:build interop

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kbench/kbench/perf/peers"
)

func TestToolsAgainstKafka(t *testing.T) {
	kafka, err := peers.FetchKafka(t.Context(), peers.ReferenceKafka)
	if err != nil {
		t.Fatal(err)
	}
	start := func(nodes int) *peers.Cluster {
		c, err := kafka.Start(t.Context(), peers.Config{Nodes: nodes, Dir: t.TempDir(), Overrides: toolBrokerSettings})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return c
	}
	one, three := start(1), start(3)
	t.Run("scripts", func(t *testing.T) {
		runToolScripts(t, toolClusters{one: one.Bootstrap(), oneDataDir: one.Nodes[0].DataDir, three: three.Addrs()})
	})

	t.Run("dump-log prints what Kafka's does", func(t *testing.T) {
		output := func(cmd *exec.Cmd) string {
			var stderr strings.Builder
			cmd.Stderr = &stderr
			out, err := cmd.Output()
			if err != nil {
				t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
			}
			return string(out)
		}
		output(kafka.Tool(t.Context(), "org.apache.kafka.tools.ProducerPerformance", "--bootstrap-server", one.Bootstrap(),
			"--topic", "dumped", "--num-records", "500", "--record-size", "100", "--throughput", "-1",
			"--transactional-id", "dumped", "--command-property", "compression.type=snappy"))
		// Stopping the broker settles the last marker and trims the indexes.
		if err := one.Nodes[0].Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
		segment := filepath.Join(one.Nodes[0].DataDir, "dumped-0", "00000000000000000000")
		args := []string{"--print-data-log", "--files", segment + ".log," + segment + ".index," + segment + ".timeindex"}
		want := output(kafka.Tool(t.Context(), "kafka.tools.DumpLogSegments", args...))
		if got := output(exec.Command("kbench", append([]string{"dump-log"}, args...)...)); got != want || !strings.Contains(got, "| offset: 499 ") {
			t.Errorf("kbench:\n%s\nKafka:\n%s", got, want)
		}
		if got := output(exec.Command("kbench", "dump-log", "--verify", one.Nodes[0].DataDir)); !strings.HasSuffix(got, "faults: 0\n") {
			t.Error(got)
		}
	})
}
