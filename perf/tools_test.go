package perf_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

// The shapes of Kafka's tools.
const (
	sentWindow = `\d+ records sent, \d+\.\d records/sec \(\d+\.\d\d MB/sec\), \d+\.\d ms avg latency, \d+\.\d ms max latency\.\n`
	sentTotal  = ` records sent, \d+\.\d{6} records/sec \(\d+\.\d\d MB/sec\), \d+\.\d\d ms avg latency, \d+\.\d\d ms max latency, ` +
		`\d+ ms 50th, \d+ ms 95th, \d+ ms 99th, \d+ ms 99\.9th\.\n`
	consumedHeader = `^start\.time, end\.time, data\.consumed\.in\.MB, MB\.sec, data\.consumed\.in\.nMsg, nMsg\.sec, ` +
		`rebalance\.time\.ms, fetch\.time\.ms, fetch\.MB\.sec, fetch\.nMsg\.sec\n`
	consumedRow = `(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}, ){2}%s, \d+\.\d{4}, %d, \d+\.\d{4}, \d+, \d+, \d+\.\d{4}, \d+\.\d{4}\n$`
	latencies   = `^Avg latency: \d+\.\d{4} ms\nPercentiles: 50th = \d+, 99th = \d+, 99\.9th = \d+\n$`
)

// runTools runs the three tools with both clients against a cluster.
func runTools(t *testing.T, bootstrap string) {
	for _, client := range []string{"native", "franz"} {
		common := fmt.Sprintf(" --bootstrap-server %s --client %s --topic %[2]s", bootstrap, client)
		produced := kbench(t, "producer-perf --num-records 10240 --warmup-records 240 --throughput -1 --record-size 1024 --partitions 4"+
			" --json r.json --producer-props compression.type=lz4 linger.ms=1 security.protocol=PLAINTEXT ssl.key.password=hunter2"+common).
			exits(0).prints(`^(` + sentWindow + `)*10240` + sentTotal + `10000 steady state` + sentTotal + `$`)
		c := produced.result("r.json").Cases[0]
		if records := c.Rounds["cluster"][0].Records; records.Attempted != 10000 || records.Acknowledged != 10000 || c.Settings["client.linger.ms"] != "1" {
			t.Errorf("the result holds %+v with %v", records, c.Settings)
		}
		if strings.Contains(fmt.Sprint(c.Settings, &produced.stderr), "hunter2") {
			t.Error("a secret was stored or printed")
		}

		all := consumedHeader + fmt.Sprintf(consumedRow, `10\.0000`, 10240)
		grouped := kbench(t, "consumer-perf --messages 10240 --timeout 60000 --json r.json"+common).exits(0).prints(all)
		if join := grouped.result("r.json").Cases[0].Samples("cluster", "join_time"); len(join) != 1 || join[0] <= 0 {
			t.Errorf("the join took %v", join)
		}
		kbench(t, "consumer-perf --num-records 10240 --timeout 60000 --no-group --consumers 3"+common).exits(0).prints(all)
		runTransactions(t, common+"-transactions")
		kbench(t, "e2e-latency --num-records 20 --producer-acks 1 --record-size 10"+common+"-latency").exits(0).prints(latencies)
	}
	kbench(t, "consumer-perf --include native|franz --num-records 20480 --timeout 60000 --show-detailed-stats --date-format 'now' --bootstrap-server "+bootstrap).
		exits(0).prints(`^time, threadId, data(.*\n)+now, 0, 20\.0000, [\d.]+, 20480, .*\n$`)
}

// runTransactions reads back exactly what was committed, between the markers.
func runTransactions(t *testing.T, common string) {
	round := kbench(t, "producer-perf --num-records 40 --throughput 200 --record-size 1024 --partitions 2 --producers 2"+
		" --transaction-duration-ms 20 --json r.json"+common).
		exits(0).says("commit_latency_p99").result("r.json").Cases[0].Rounds["cluster"][0]
	if commits, err := round.Histograms["commit_latency"].Decode(); err != nil || commits.TotalCount() < 2 || commits.TotalCount() > 20 {
		t.Errorf("the commits are %v, %v", commits, err)
	}
	kbench(t, "consumer-perf --num-records 40 --timeout 60000 --no-group --isolation-level read_committed"+common).
		exits(0).prints(consumedHeader + fmt.Sprintf(consumedRow, `0\.0391`, 40))
}

func TestToolsAgainstKbench(t *testing.T) {
	t.Parallel()
	bootstrap := startKbench(t).Bootstrap()
	runTools(t, bootstrap)

	at := " --bootstrap-server " + bootstrap
	kbench(t, "consumer-perf --topic native --num-records 1 --from-latest --timeout 200"+at).exits(1).says("read 0 of 1 records")
	kbench(t, "consumer-perf --topic absent --num-records 1"+at).exits(1).says(`topic "absent"`)
	kbench(t, "producer-perf --topic native --partitions 5 --num-records 1 --throughput -1 --record-size 1"+at).exits(1).says("with 4 partitions")
	kbench(t, "producer-perf --topic large --num-records 3 --throughput -1 --record-size 1500000 --command-property max.request.size=2000000"+at).
		exits(1).says("3 of 3 records failed: 3 MESSAGE_TOO_LARGE")
}

func TestToolsStartTheirOwnCluster(t *testing.T) {
	t.Parallel()
	kbench(t, "producer-perf --topic t --num-records 30 --throughput 200 --payload-file lines --reporting-interval 20 --replication-factor 3", "lines", "a\r\nbb\r\n").
		exits(0).says("throw-away").prints(`^(` + sentWindow + `)+30` + sentTotal + `$`)
	kbench(t, "consumer-perf --topic t --num-records 1024 --record-size 512 --timeout 60000").
		exits(0).prints(consumedHeader + fmt.Sprintf(consumedRow, `0\.5000`, 1024))
	kbench(t, "e2e-latency --topic t --num-records 10").exits(0).prints(latencies)
}

func TestAnUnreachableBrokerIsNamed(t *testing.T) {
	t.Parallel()
	// It listens, so that nothing else can, and never answers.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	addr := listener.Addr().String()
	for _, tool := range []string{"producer-perf --throughput 1 --record-size 1", "producer-perf --throughput 1 --record-size 1 --client franz", "consumer-perf", "e2e-latency"} {
		kbench(t, tool+" --topic t --num-records 1 --command-property socket.connection.setup.timeout.ms=200 --bootstrap-server "+addr).exits(1).says(addr)
	}
}

func TestWrongUsageNamesItself(t *testing.T) {
	t.Parallel()
	const producer = "producer-perf --topic t --num-records 5 --throughput -1 "
	for line, want := range map[string]string{
		producer:                      "record-size",
		producer + "--record-size -1": "record size of -1",
		producer + "--record-size 1 --throughput 0":                           "--throughput",
		producer + "--record-size 1 --warmup-records 5":                       "--warmup-records",
		producer + "--record-size 1 --client java":                            "--client",
		producer + "--record-size 1 --command-property lingr.ms=1":            "did you mean linger.ms",
		producer + "--record-size 1 --json absent/r.json":                     "--json",
		producer + "--payload-file empty":                                     "no payload",
		"consumer-perf --num-records 5":                                       "--topic or --include",
		"consumer-perf --topic t --num-records 5 --date-format Q":             "--date-format",
		"e2e-latency --topic t --num-records 5 --producer-acks 0":             "--producer-acks",
		producer + "--record-size 1 --transaction-duration-ms 0":              "--transaction-duration-ms",
		producer + "--record-size 1 --transaction-duration-ms 90000":          "transaction.timeout.ms",
		producer + "--record-size 1 --command-property security.protocol=SSL": "name no cluster",
		"consumer-perf --topic t --num-records 5 --isolation-level some":      "isolation.level",
		"bench --command-property linger.ms=1":                                "name no cluster",
		"bench --driver empty":                                                "--driver goes with",
		"bench quik":                                                          "neither a file nor a built-in suite",
		"bench empty":                                                         "empty: the suite is empty",
		"bench --case nothing":                                                `"nothing" matches none`,
		"bench --rounds 0":                                                    "--rounds",
		"bench --peer other":                                                  "--peer",
		"bench replicated --brokers 1":                                        "3 replicas need as many brokers",
		"bench --scale 1000000":                                               "MB free",
	} {
		kbench(t, line, "empty", "\n").exits(2).says(want).prints(`^$`)
	}
}
