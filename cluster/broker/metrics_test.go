package broker_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/internal/freeport"
)

func (c client) commit(group, topic string, offsets ...int64) {
	c.t.Helper()
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	eventually(c.t, "the offsets are committed", func() bool { return c.admin.CommitAllOffsets(c.ctx, group, all) == nil })
}

func TestMetricsFollowTraffic(t *testing.T) {
	t.Parallel()
	p := loneProps(t, props{"offsets.topic.num.partitions": "1"})
	b, dir := startWatched(t, p)[0], "{dir="+strconv.Quote(p["log.dirs"])+"}"
	idle := awaitMetrics(t, reading{
		"kbench_ready": exactly(1), "kbench_active_controller": exactly(1), "kbench_controller_epoch": atLeast(1), "kbench_leaders": exactly(0),
		"kbench_log_dir_failed" + dir: exactly(0), "kbench_log_dir_free_bytes" + dir: atLeast(1), "kbench_log_dir_size_bytes" + dir: atLeast(1),
		"go_goroutines": atLeast(1),
	}, b)

	c := connect(t, b, kgo.ProducerBatchMaxBytes(1<<20))
	c.create("orders", 3, 1, props{"flush.messages": "1", "max.message.bytes": "1000"})
	c.fill("orders", 0, 10)
	if _, err := c.send("orders", strings.Repeat("x", 2000)); err == nil {
		t.Fatal("an oversized record was taken")
	}
	c.expectNumbers("orders", 10)
	const syncs = `kbench_fsync_duration_seconds_count{kind="file"}`
	got := awaitMetrics(t, reading{
		`kbench_topic_records_in_total{topic="orders"}`:            exactly(10),
		`kbench_topic_bytes_in_total{topic="orders"}`:              exactly(10 * 72), // a header of 61 bytes and a record of 11
		`kbench_topic_log_bytes{topic="orders"}`:                   exactly(10 * 72),
		`kbench_topic_bytes_out_total{topic="orders"}`:             atLeast(10 * 72),
		`kbench_topic_replication_bytes_out_total{topic="orders"}`: exactly(0),
		`kbench_request_duration_seconds_count{api="Produce"}`:     atLeast(11),
		`kbench_request_duration_seconds_sum{api="Produce"}`:       atLeast(1e-9),
		`kbench_request_bytes_total{api="Produce"}`:                atLeast(2000 + 10*72),
		`kbench_response_bytes_total{api="Produce"}`:               atLeast(11 * 30),
		`kbench_response_bytes_total{api="Fetch"}`:                 atLeast(10 * 72),
		`kbench_produce_errors_total{error="MESSAGE_TOO_LARGE"}`:   atLeast(1),
		`kbench_connections{listener="PLAINTEXT"}`:                 atLeast(2),
		`kbench_fsync_duration_seconds_count{kind="directory"}`:    atLeast(1),

		syncs: atLeast(idle[syncs] + 10), "kbench_metadata_index": atLeast(idle["kbench_metadata_index"] + 1),
		"kbench_leaders": exactly(3), "kbench_replicas": exactly(3), "kbench_cluster_partitions": exactly(3), "kbench_cluster_topics": exactly(1),
	}, b)

	c.Close()
	c.adminClient.Close()
	const accepted = `kbench_connections_accepted_total{listener="PLAINTEXT"}`
	awaitMetrics(t, reading{`kbench_connections{listener="PLAINTEXT"}`: exactly(0), accepted: atLeast(got[accepted])}, b)
}

func TestMetricsFollowAGroupsRebalance(t *testing.T) {
	t.Parallel()
	b := startWatched(t, loneProps(t, props{"offsets.topic.num.partitions": "1"}))[0]
	connect(t, b).create("orders", 2, 1, nil)
	// A member that does not give up its partitions keeps the next rebalance open.
	release := make(chan struct{})
	member := []kgo.Opt{kgo.ConsumerGroup("shop"), kgo.ConsumeTopics("orders"), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100 * time.Millisecond)}
	connect(t, b, append(member, kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
		select {
		case <-release:
		case <-t.Context().Done():
		}
	}))...)
	awaitMetrics(t, reading{"kbench_groups": exactly(1), `kbench_group_members{group="shop"}`: exactly(1), "kbench_rebalancing_groups": exactly(0)}, b)
	connect(t, b, member...)
	awaitMetrics(t, reading{`kbench_group_members{group="shop"}`: exactly(2), "kbench_rebalancing_groups": exactly(1)}, b)
	close(release)
	awaitMetrics(t, reading{`kbench_group_members{group="shop"}`: exactly(2), "kbench_rebalancing_groups": exactly(0)}, b)
}

func TestMetricsFollowAClusterThroughTheLossOfABroker(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, props{"offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "3"},
		"broker,controller", "broker", "broker")
	nodes := startWatched(t, all...)
	awaitMetrics(t, reading{`kbench_cluster_brokers{state="active"}`: exactly(3), "kbench_active_controller": exactly(1)}, nodes...)
	c := connect(t, nodes[0])
	c.create("spread", 3, 1, nil)
	c.create("copied", 3, 3, props{"min.insync.replicas": "3"})
	for partition := range int32(3) {
		for _, topic := range []string{"spread", "copied"} {
			for range 5 {
				check(t, c.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Partition: partition}).FirstErr())
			}
		}
	}
	// Whichever broker coordinates, two of these partitions have no replica there.
	c.commit("shop", "spread", 1, 2, 5)
	c.commit("shop", "copied", 5, 5, 3)
	const spreadLag = `kbench_group_lag{group="shop",topic="spread"}`
	before := awaitMetrics(t, reading{
		spreadLag: exactly(4 + 3), `kbench_group_lag_max{group="shop",topic="spread"}`: exactly(4),
		`kbench_group_lag{group="shop",topic="copied"}`: exactly(2), "kbench_group_lag_unknown": exactly(0),
		`kbench_topic_records_in_total{topic="copied"}`: exactly(15), `kbench_topic_replication_bytes_out_total{topic="copied"}`: atLeast(2 * 15 * 68),
		"kbench_under_replicated_partitions": exactly(0), "kbench_offline_partitions": exactly(0),
		"kbench_leaders": exactly(7), "kbench_replicas": exactly(15),
	}, nodes...)

	check(t, nodes[2].Close())
	left := nodes[:2]
	got := awaitMetrics(t, reading{
		`kbench_cluster_brokers{state="fenced"}`: exactly(1), "kbench_offline_partitions": exactly(1), "kbench_unpreferred_leader_partitions": atLeast(1),
		"kbench_under_replicated_partitions": exactly(4), "kbench_under_min_isr_partitions": exactly(3), "kbench_isr_shrinks_total": atLeast(4),
		"kbench_group_lag_unknown": atLeast(1), // under its minimum ISR, a new leader may not know its high watermark either
	}, left...)
	if lag, shown := got[spreadLag]; shown {
		t.Errorf("the lag is given as %v though a partition has no leader", lag)
	}
	// A move to a broker that is down lasts until it is back.
	index := slices.IndexFunc(c.partitions("spread").Sorted(), func(p kadm.PartitionDetail) bool { return p.Replicas[0] == 1 })
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign("spread", int32(index), []int32{1, 3})
	moved, err := c.admin.AlterPartitionAssignments(c.ctx, move)
	check(t, errors.Join(err, moved.Error()))
	awaitMetrics(t, reading{"kbench_reassigning_partitions": exactly(1), "kbench_under_replicated_partitions": exactly(4)}, left...)

	nodes[2] = startWatched(t, all[2])[0]
	awaitMetrics(t, reading{
		"kbench_under_replicated_partitions": exactly(0), "kbench_under_min_isr_partitions": exactly(0), "kbench_offline_partitions": exactly(0),
		"kbench_isr_growths_total": atLeast(4), "kbench_reassigning_partitions": exactly(0), spreadLag: exactly(before[spreadLag]),
	}, nodes...)
}

func awaitStatus(t *testing.T, address, path string, want int, reason string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s says %d %s", path, want, reason), func() bool {
		status, body := httpGet(address, path)
		return status == want && strings.Contains(body, reason)
	})
}

func TestReadinessFollowsTheNodesPlaceInTheCluster(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, props{"controlled.shutdown.enable": "false"}, "controller", "broker")
	free, err := freeport.Loopback(1)
	check(t, err)
	address, ctx, started := free[0], bounded(t), make(chan *broker.Broker, 1)
	go func() {
		b, _ := broker.Start(ctx, broker.Config{Properties: all[1], MetricsListen: address})
		started <- b
	}()
	awaitStatus(t, address, "/readyz", http.StatusServiceUnavailable, "starting")
	awaitStatus(t, address, "/healthz", http.StatusOK, "ok")
	awaitStatus(t, address, "/metrics", http.StatusOK, "\nkbench_ready 0\n")
	awaitStatus(t, address, "/debug/pprof/", http.StatusNotFound, "")

	controller := startWatched(t, all[0])[0]
	b := <-started
	if b == nil {
		t.Fatal("the broker did not start")
	}
	defer b.Close()
	awaitStatus(t, address, "/readyz", http.StatusOK, "ok")
	awaitStatus(t, controller.MetricsAddr(), "/readyz", http.StatusOK, "ok")

	check(t, controller.Close())
	awaitStatus(t, address, "/readyz", http.StatusServiceUnavailable, "no active controller")
	awaitStatus(t, address, "/healthz", http.StatusOK, "ok")
}

func TestATakenMetricsPortStopsTheStart(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	_, err = broker.Start(bounded(t), broker.Config{Properties: loneProps(t, nil), MetricsListen: taken.Addr().String()})
	if err == nil || !strings.Contains(err.Error(), "metrics") || !strings.Contains(err.Error(), taken.Addr().String()) {
		t.Errorf("got %v", err)
	}
}
