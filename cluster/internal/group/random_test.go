package group_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// Each part of a line is one choice among those between its bars.
var randomLines = [][]string{
	{"join", "WHO", "|||v=0|v=3|v=5", "|||instance=pod1|instance=pod2", "|||once", "||owns=1|topics=refunds",
		"|||assignors=sticky|assignors=(sticky, range, sticky)|assignors|type=connect", "|rebalance-s=0|rebalance-s=-1|rebalance-s=5"},
	{"join", "WHO"},
	{"sync", "WHO", "|v=0|v=3", "|assign=(ann=0, bob=1, ann=2)|assign=(cat=0, nobody=1)"},
	{"sync", "WHO"},
	{"heartbeat|leave", "WHO", "|v=0", "|||generation=1|instances=(pod1, pod1, pod2)"},
	{"commit", "WHO", "orders:0=1|orders:1=2|refunds:0=3 refunds:0=4|orders:-1=5", "|generation=-1|v=2 retention-ms=-5|metadata=note"},
	{"delete-offsets|delete|describe|fetch", "admin", "orders:0|refunds:0"},
	{"after", "1s|6s|11s|6m"},
	{"failover group.max.size=2|failover group.initial.rebalance.delay.ms=3000|failover offsets.retention.minutes=1|" +
		"limit-batches bytes=200|limit-batches bytes=9000|followers stall|followers time-out|followers catch-up|after 0s|after 0s"},
}

// Whatever clients send, in whatever order, each request is answered, every
// member is gone in the end, and the log holds what the coordinator served.
func TestRequestsInAnyOrder(t *testing.T) {
	for seed := range uint64(300) {
		s := &script{t: t, clients: map[string]*client{}, names: map[string]string{}}
		s.world = newWorld(t, seed, nil, causes{s})
		run := func(line string) []string {
			name, args, err := datadriven.ParseLine(line)
			if err != nil {
				t.Fatal(err)
			}
			s.output = nil
			s.run(command{t, &datadriven.TestData{Cmd: name, CmdArgs: args}})
			return s.output
		}
		random := rand.New(rand.NewPCG(seed, 1))
		for range 100 {
			var line []string
			for _, part := range randomLines[random.IntN(len(randomLines))] {
				choices := strings.Split(strings.Replace(part, "WHO", "ann|bob|cat|dan", 1), "|")
				line = append(line, choices[random.IntN(len(choices))])
			}
			run(words(line...))
		}
		run("followers catch-up")
		run("after 7m")
		if left := run("list admin states=(Stable, PreparingRebalance, CompletingRebalance)"); s.unanswered != 0 || left[0] != "admin: ()" {
			t.Fatalf("seed %d: %d requests unanswered; %s", seed, s.unanswered, left)
		}
		served := run("fetch admin")
		run("failover")
		if loaded := run("fetch admin"); !slices.Equal(loaded, served) {
			t.Fatalf("seed %d: served %s, but loaded %s", seed, served, loaded)
		}
	}
}
