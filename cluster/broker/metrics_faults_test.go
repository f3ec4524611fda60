package broker_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kbench/kbench/internal/security/securitytest"
)

func TestMetricsFollowAnOpenTransaction(t *testing.T) {
	t.Parallel()
	b := startWatched(t, loneProps(t, props{"transaction.state.log.num.partitions": "1"}))[0]
	c := connect(t, b, kgo.TransactionalID("mover"), kgo.TransactionTimeout(10*time.Minute))
	c.create("orders", 1, 1, nil)
	check(t, c.BeginTransaction())
	c.fill("orders", 0, 2)
	awaitMetrics(t, reading{"kbench_open_transaction_partitions": exactly(1), "kbench_open_transaction_age_seconds": atLeast(0.05)}, b)
	check(t, c.EndTransaction(c.ctx, kgo.TryCommit))
	awaitMetrics(t, reading{
		"kbench_open_transaction_partitions": exactly(0), "kbench_open_transaction_age_seconds": exactly(0),
		`kbench_topic_records_in_total{topic="orders"}`: exactly(2), // the marker is no record
	}, b)
}

func TestMetricsCountARefusedLogin(t *testing.T) {
	t.Parallel()
	b := startWatched(t, loneProps(t, props{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256",
	}))[0]
	awaitMetrics(t, reading{"kbench_authentication_failures_total": exactly(0)}, b)
	c := connect(t, b, kgo.SASL(scram.Auth{User: "nobody", Pass: "guess"}.AsSha256Mechanism()))
	if c.Ping(c.ctx) == nil {
		t.Fatal("an unknown user got in")
	}
	awaitMetrics(t, reading{"kbench_authentication_failures_total": atLeast(1)}, b)
}

func TestMetricsCountRefusedConnections(t *testing.T) {
	t.Parallel()
	b := startWatched(t, loneProps(t, union(securitytest.NewAuthority(t).Server("n").Properties(), props{
		"listeners": "SSL://127.0.0.1:0", "max.connections": "1", "connection.authentication.timeout.ms": "600000",
	})))[0]
	dial := func() net.Conn {
		c, err := net.Dial("tcp", b.Addr())
		check(t, err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	const limit, tls = `kbench_connections_refused_total{listener="SSL",reason="limit"}`, `kbench_connections_refused_total{listener="SSL",reason="tls"}`
	first := dial()
	dial()
	awaitMetrics(t, reading{limit: exactly(1)}, b)
	_, err := first.Write([]byte("no handshake"))
	check(t, err)
	awaitMetrics(t, reading{limit: exactly(1), tls: exactly(1)}, b)
}

func TestMetricsShowAFailedFolder(t *testing.T) {
	t.Parallel()
	good, bad := t.TempDir(), filepath.Join(t.TempDir(), "disk")
	p := loneProps(t, props{"log.dirs": good + "," + bad})
	b := startWatched(t, p)[0]
	connect(t, b).create("orders", 2, 1, nil)
	failed := func(dir string) string { return "kbench_log_dir_failed{dir=" + strconv.Quote(dir) + "}" }
	awaitMetrics(t, reading{failed(bad): exactly(0), "kbench_leaders": exactly(2), "kbench_offline_replicas": exactly(0)}, b)
	check(t, b.Close())

	check(t, os.RemoveAll(bad))
	check(t, os.WriteFile(bad, nil, 0o600))
	awaitMetrics(t, reading{
		failed(good): exactly(0), failed(bad): exactly(1), "kbench_offline_replicas": exactly(1), "kbench_offline_partitions": exactly(1),
	}, startWatched(t, p)[0])
}

func TestLagIsFoundInASecuredCluster(t *testing.T) {
	t.Parallel()
	ca := securitytest.NewAuthority(t)
	nodes := startWatched(t, securedCluster(t, ca, "SASL_SSL", props{
		"sasl.enabled.mechanisms": "SCRAM-SHA-512", "sasl.jaas.config": scramEntry + `username="node" password="n" user_ann="a";`,
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ann",
		"offsets.topic.num.partitions": "1", "controller.quorum.request.timeout.ms": "5000", // a login is slow under the race detector
	})...)
	client, err := kgo.NewClient(append(securityOf(t, scramLogin(ca, "ann", "a")).KgoOpts(),
		kgo.SeedBrokers(nodes[0].Addr()), kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(t, err)
	defer client.Close()
	ctx, admin, offsets := bounded(t), kadm.NewClient(client), kadm.Offsets{}
	eventually(t, "the topic is made", func() bool {
		_, err := admin.CreateTopic(ctx, 3, 3, nil, "orders")
		return err == nil || errors.Is(err, kerr.TopicAlreadyExists)
	})
	for partition := range int32(3) {
		check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: partition}).FirstErr())
		offsets.AddOffset("orders", partition, 0, -1)
	}
	eventually(t, "the offsets are committed", func() bool { return admin.CommitAllOffsets(ctx, "shop", offsets) == nil })
	awaitMetrics(t, reading{`kbench_group_lag{group="shop",topic="orders"}`: exactly(3)}, nodes...)
}
