package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// toolClusters are what the scripts of testdata/tools run against, all at once:
// each script has topics and groups of its own.
type toolClusters struct {
	one, oneDataDir string   // a lone broker with id 1
	three           []string // brokers 1, 2 and 3
}

// toolBrokerSettings keep the clusters small and groups quick, and let ACLs be
// made that bind no script.
var toolBrokerSettings = map[string]string{
	"offsets.topic.num.partitions":         "2",
	"transaction.state.log.num.partitions": "1",
	"group.initial.rebalance.delay.ms":     "0",
	"auto.leader.rebalance.enable":         "false",
	"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":                          "User:ANONYMOUS",
}

const scriptPatience = time.Minute

func runToolScripts(t *testing.T, clusters toolClusters) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/tools",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ONE_ADDR", clusters.one)
			env.Setenv("ONE", "--bootstrap-server="+clusters.one)
			env.Setenv("ONE_DATA", clusters.oneDataDir)
			env.Setenv("THREE_ADDRS", strings.Join(clusters.three, ","))
			env.Setenv("THREE", "--bootstrap-server="+strings.Join(clusters.three, ","))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": scriptStatus, "await": scriptAwait, "known": scriptKnown, "mirrored": scriptMirrored, "mute": scriptMute,
			"transact": scriptTransact,
		},
	})
}

// status N COMMAND... runs a command that must exit with N.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// await PATTERN COMMAND... repeats a command until it succeeds and its output
// matches, or with "!" does not. Brokers learn of a change after it is made.
func scriptAwait(ts *testscript.TestScript, neg bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	repeatUntil(ts, func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) != neg
	})
}

// known ADDRESSES TOPIC waits until every one of the brokers has a leader for
// each partition of a topic.
func scriptKnown(ts *testscript.TestScript, _ bool, args []string) {
	for address := range strings.SplitSeq(args[0], ",") {
		scriptAwait(ts, true, []string{"Leader: none", "kbench", "topics", "--bootstrap-server", address, "--describe", "--topic", args[1]})
	}
}

// mute sets MUTE to an address that accepts connections and never answers.
func scriptMute(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv("MUTE", listener.Addr().String())
}

// transact TOPIC commit|abort VALUE... writes one transaction to ONE. The next
// one has the same transactional id, and so follows its marker.
func scriptTransact(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), scriptPatience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv("ONE_ADDR")), kgo.DefaultProduceTopic(args[0]),
		kgo.TransactionalID(args[0]), kgo.TransactionTimeout(scriptPatience))
	ts.Check(err)
	defer client.Close()
	ts.Check(client.BeginTransaction())
	for _, value := range args[2:] {
		ts.Check(client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
	}
	ts.Check(client.EndTransaction(ctx, args[1] == "commit"))
}

// mirrored TOPIC checks that each partition in THREE holds that of ONE, in
// order, with nothing else but repeats.
func scriptMirrored(ts *testscript.TestScript, _ bool, args []string) {
	source, target := distinctRecords(ts, ts.Getenv("ONE_ADDR"), args[0]), distinctRecords(ts, ts.Getenv("THREE_ADDRS"), args[0])
	if len(source) == 0 || len(source) != len(target) {
		ts.Fatalf("%d partitions have records in the source, and %d in the target", len(source), len(target))
	}
	for partition, want := range source {
		if got := target[partition]; !slices.Equal(got, want) {
			ts.Fatalf("partition %d: the target's %d records are not the source's %d", partition, len(got), len(want))
		}
	}
}

func distinctRecords(ts *testscript.TestScript, addresses, topic string) map[int32][]string {
	ctx, cancel := context.WithTimeout(context.Background(), scriptPatience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(addresses, ",")...), kgo.ConsumeTopics(topic))
	ts.Check(err)
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	ts.Check(errors.Join(err, ends.Error()))
	var left int64
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })

	records, seen := map[int32][]string{}, map[string]bool{}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		ts.Check(fetches.Err())
		for _, r := range fetches.Records() {
			left--
			text := fmt.Sprintf("%d %#v %#v %#v %d", r.Partition, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
			if !seen[text] {
				seen[text], records[r.Partition] = true, append(records[r.Partition], text)
			}
		}
	}
	return records
}

func repeatUntil(ts *testscript.TestScript, done func() bool) {
	for deadline := time.Now().Add(scriptPatience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("still not so after %s", scriptPatience)
		}
	}
}
