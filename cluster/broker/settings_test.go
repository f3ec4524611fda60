package broker_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// inBothForms runs a test with a broker's setting, and with its topic form set
// at run time. The test gets a client and the folder of partition t-0.
func inBothForms(t *testing.T, brokerForm, topicForm props, test func(t *testing.T, c client, dir string)) {
	for name, form := range map[string]props{"broker": brokerForm, "topic": topicForm} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := loneProps(t, props{"log.retention.check.interval.ms": "20", "log.cleaner.backoff.ms": "20"})
			var edits []kadm.AlterConfig
			for key, value := range form {
				if name == "broker" {
					p[key] = value
				} else {
					edits = append(edits, kadm.AlterConfig{Name: key, Value: &value})
				}
			}
			c := connect(t, start(t, p)[0])
			c.create("t", 1, 1, nil)
			altered, err := c.admin.AlterTopicConfigs(c.ctx, edits, "t")
			check(t, err)
			check(t, altered[0].Err)
			test(t, c, filepath.Join(p["log.dirs"], "t-0"))
		})
	}
}

func files(t *testing.T, dir, pattern string) []string {
	found, err := filepath.Glob(filepath.Join(dir, pattern))
	check(t, err)
	return found
}

func (c client) fillMiB(n int) {
	for range 2 * n {
		_, err := c.send("t", strings.Repeat("x", 500<<10))
		check(c.t, err)
	}
}

func TestSegmentBytes(t *testing.T) {
	inBothForms(t, props{"log.segment.bytes": "1048576"}, props{"segment.bytes": "1048576"}, func(t *testing.T, c client, dir string) {
		if c.fillMiB(3); len(files(t, dir, "*.log")) != 3 {
			t.Fatalf("segments: %v", files(t, dir, "*.log"))
		}
	})
}

func TestRollMs(t *testing.T) {
	inBothForms(t, props{"log.roll.ms": "1"}, props{"segment.ms": "1"}, func(t *testing.T, c client, dir string) {
		eventually(t, "there are three segments", func() bool {
			c.fill("t", 0, 1)
			return len(files(t, dir, "*.log")) >= 3
		})
	})
}

func TestRetentionBytes(t *testing.T) {
	inBothForms(t, props{"log.retention.bytes": "1000000", "log.segment.bytes": "1048576"}, props{"retention.bytes": "1000000", "segment.bytes": "1048576"},
		func(t *testing.T, c client, dir string) {
			c.fillMiB(3)
			eventually(t, "one segment is left", func() bool { return c.startOffset("t") == 4 && len(files(t, dir, "*.log")) == 1 })
		})
}

func TestRetentionByTime(t *testing.T) {
	for key, value := range (props{"log.retention.hours": "1", "log.retention.minutes": "60", "log.retention.ms": "3600000"}) {
		inBothForms(t, props{key: value, "log.segment.bytes": "1048576"}, props{"retention.ms": "3600000", "segment.bytes": "1048576"},
			func(t *testing.T, c client, _ string) {
				for _, age := range []time.Duration{61 * time.Minute, 50 * time.Minute, 0} {
					check(t, c.ProduceSync(c.ctx, &kgo.Record{Topic: "t", Value: make([]byte, 600<<10), Timestamp: time.Now().Add(-age)}).FirstErr())
				}
				eventually(t, "only the oldest record is gone", func() bool { return c.startOffset("t") == 1 })
			})
	}
}

func TestIndexInterval(t *testing.T) {
	p := loneProps(t, props{"log.index.interval.bytes": "1"})
	b := start(t, p)[0]
	c := connect(t, b)
	c.create("dense", 1, 1, nil)
	c.create("sparse", 1, 1, props{"index.interval.bytes": "100000"})
	c.fill("dense", 0, 20)
	c.fill("sparse", 0, 20)
	check(t, b.Close())
	size := func(topic string) int {
		index, _ := os.ReadFile(filepath.Join(p["log.dirs"], topic+"-0", "00000000000000000000.index"))
		return len(index)
	}
	if size("dense") < 8*19 || size("sparse") > 8 {
		t.Fatalf("the indexes have %d and %d bytes", size("dense"), size("sparse"))
	}
}

func TestMaxMessageBytes(t *testing.T) {
	inBothForms(t, props{"message.max.bytes": "1000"}, props{"max.message.bytes": "1000"}, func(t *testing.T, c client, _ string) {
		c.fill("t", 0, 1)
		if _, err := c.send("t", strings.Repeat("x", 1000)); !errors.Is(err, kerr.MessageTooLarge) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestCompressionTypeRecompresses(t *testing.T) {
	inBothForms(t, props{"compression.type": "lz4"}, props{"compression.type": "lz4"}, func(t *testing.T, c client, _ string) {
		c.fill("t", 0, 1)
		if r := c.read("t", 1)[0]; r.Attrs.CompressionType() != uint8(kgo.CodecLz4) || string(r.Value) != "0" {
			t.Fatalf("read %q with codec %d", r.Value, r.Attrs.CompressionType())
		}
	})
}

func TestLogAppendTime(t *testing.T) {
	inBothForms(t, props{"log.message.timestamp.type": "LogAppendTime"}, props{"message.timestamp.type": "LogAppendTime"}, func(t *testing.T, c client, _ string) {
		check(t, c.ProduceSync(c.ctx, &kgo.Record{Topic: "t", Timestamp: time.UnixMilli(5)}).FirstErr())
		if r := c.read("t", 1)[0]; r.Attrs.TimestampType() != 1 || time.Since(r.Timestamp).Abs() > time.Hour {
			t.Fatalf("read the time %v of type %d", r.Timestamp, r.Attrs.TimestampType())
		}
	})
}

func TestCleanupPolicyCompacts(t *testing.T) {
	inBothForms(t, props{"log.cleanup.policy": "compact", "log.segment.bytes": "1048576"}, props{"cleanup.policy": "compact", "segment.bytes": "1048576"},
		func(t *testing.T, c client, _ string) {
			c.fillMiB(3)
			eventually(t, "the key's older values are gone", func() bool { return c.read("t", 1)[0].Offset > 0 })
		})
}

func TestAutoCreationAndIdentity(t *testing.T) {
	ask := func(c client, topic string) *kmsg.MetadataResponse {
		req := kmsg.NewPtrMetadataRequest()
		req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &topic}}
		resp, err := req.RequestWith(c.ctx, c)
		check(t, err)
		return resp
	}
	c := connect(t, startLone(t, props{"broker.id": "7", "broker.rack": "east", "num.partitions": "4"}))
	if resp := ask(c, "new"); len(resp.Topics[0].Partitions) != 4 || resp.Brokers[0].NodeID != 7 || *resp.Brokers[0].Rack != "east" {
		t.Errorf("got %+v", resp)
	}
	if code := ask(c, "../x").Topics[0].ErrorCode; code != kerr.InvalidTopicException.Code {
		t.Errorf("a path as a name: code %d", code)
	}
	for want, p := range map[*kerr.Error]props{
		kerr.UnknownTopicOrPartition:  {"auto.create.topics.enable": "false"},
		kerr.InvalidReplicationFactor: {"default.replication.factor": "2"},
	} {
		if code := ask(connect(t, startLone(t, p)), "new").Topics[0].ErrorCode; code != want.Code {
			t.Errorf("%v: code %d, want %v", p, code, want)
		}
	}
}

func TestPartitionsGrowAndNeverShrink(t *testing.T) {
	c := connect(t, startLone(t, nil))
	c.create("t", 2, 1, nil)
	for _, step := range []struct {
		count int
		want  error
	}{{5, nil}, {5, kerr.InvalidPartitions}, {3, kerr.InvalidPartitions}} {
		resp, err := c.admin.UpdatePartitions(c.ctx, step.count, "t")
		check(t, err)
		if !errors.Is(resp["t"].Err, step.want) || len(c.partitions("t")) != 5 {
			t.Fatalf("to %d: %v, and %d partitions", step.count, resp["t"].Err, len(c.partitions("t")))
		}
	}
}
