package interop

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const codecRecords = 2000

// codecs are in the order of their numbers in a batch's attributes.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// A writer is a client that writes to a topic and returns the values it wrote.
// With no codec, it runs on its default settings.
type writer struct {
	name, defaultCodec string
	write              func(t *testing.T, c cluster, topic, codec string) []string
}

func TestEachCodecIsReadBackAsWritten(t *testing.T) {
	c := sharedCluster(t, 1)
	for _, w := range []writer{
		{"kcat", "none", writeWithKcat},
		{"franz-go", "snappy", writeWithFranz},
		{"ProducerPerformance", "none", writeWithProducerPerformance},
	} {
		for _, codec := range append([]string{""}, codecs...) {
			name, stored := codec, codec
			if codec == "" {
				name, stored = "defaults", w.defaultCodec
			}
			t.Run(w.name+"/"+name, func(t *testing.T) {
				topic := c.createTopic(t, 1)
				written := w.write(t, c, topic, codec)

				records := c.readAll(t, topic)
				expectSame(t, "read by franz-go", valuesOf(records), written)
				read := run(t, kcat(t, c, "-C", "-t", topic, "-e", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10"))
				expectSame(t, "read by kcat", strings.Split(strings.TrimSuffix(read, "\n"), "\n"), written)

				// A client that misjudges the broker stops compressing without a word.
				if !slices.ContainsFunc(records, func(r *kgo.Record) bool { return codecs[r.Attrs.CompressionType()] == stored }) {
					t.Errorf("no batch is stored as %s", stored)
				}
			})
		}
	}
}

// payloads are compressible, of many sizes, and hold every byte but a line feed.
func payloads() (values []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range codecRecords {
		noise := make([]byte, random.IntN(100))
		for i := range noise {
			noise[i] = '\n' + 1 + byte(random.IntN(255))
		}
		values = append(values, fmt.Sprint(n, ":", string(noise), strings.Repeat("refrain ", 20+random.IntN(100))))
	}
	return values
}

func kcat(t *testing.T, c cluster, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "kcat", append([]string{"-b", c.Bootstrap(), "-m", "60"}, args...)...)
}

func writeWithKcat(t *testing.T, c cluster, topic, codec string) []string {
	values, cmd := payloads(), kcat(t, c, "-P", "-t", topic)
	if codec != "" {
		cmd.Args = append(cmd.Args, "-X", "compression.codec="+codec)
	}
	cmd.Stdin = strings.NewReader(strings.Join(values, "\n") + "\n")
	run(t, cmd)
	return values
}

func writeWithFranz(t *testing.T, c cluster, topic, codec string) []string {
	var options []kgo.Opt
	if i := slices.Index(codecs, codec); i >= 0 {
		choices := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
		options = append(options, kgo.ProducerBatchCompression(choices[i]))
	}
	values := payloads()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	check(t, c.client(t, options...).ProduceSync(bounded(t), records...).FirstErr())
	return values
}

func writeWithProducerPerformance(t *testing.T, c cluster, topic, codec string) []string {
	args := []string{"--bootstrap-server", c.Bootstrap(), "--topic", topic, "--num-records", fmt.Sprint(codecRecords), "--throughput", "-1", "--payload-monotonic"}
	if codec != "" {
		args = append(args, "--command-property", "compression.type="+codec)
	}
	javaTool(t, "", toolsPackage+"ProducerPerformance", args...)
	return numbers(codecRecords)
}
