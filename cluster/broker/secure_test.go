package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/cluster/internal/wiretest"
	"github.com/kbench/kbench/internal/security"
	"github.com/kbench/kbench/internal/security/securitytest"
)

const (
	plainEntry = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	scramEntry = "org.apache.kafka.common.security.scram.ScramLoginModule required "
)

func union(all ...props) props {
	p := props{}
	for _, each := range all {
		maps.Copy(p, each)
	}
	return p
}

func securityOf(t *testing.T, all ...props) *security.Client {
	t.Helper()
	c, _, err := security.ParseClient(union(all...))
	check(t, err)
	return c
}

// probe asks for metadata on a new connection.
func probe(t *testing.T, secure *security.Client, address string) error {
	c, err := wiretest.Dial(address)
	check(t, err)
	defer c.Close()
	if c.Conn, err = secure.Secure(bounded(t), address, c.Conn); err == nil {
		_, err = c.Ask(kmsg.NewPtrMetadataRequest())
	}
	return err
}

func scramLogin(ca *securitytest.Authority, user, password string) props {
	return props{"security.protocol": "SASL_SSL", "ssl.ca.location": ca.File, "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": user, "sasl.password": password}
}

// A logBook keeps what a node logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func (l *logBook) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log says "+text, func() bool { return l.count(text) > 0 })
}

func (l *logBook) config(p props) broker.Config {
	return broker.Config{Properties: p, Logger: slog.New(slog.NewTextHandler(l, nil))}
}

func startLogged(t *testing.T, p props) (*broker.Broker, *logBook) {
	t.Helper()
	log := &logBook{}
	b, err := broker.Start(bounded(t), log.config(p))
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b, log
}

// securedCluster returns three nodes, each with a certificate of its own.
func securedCluster(t *testing.T, ca *securitytest.Authority, protocol string, extra props) []props {
	all := clusterProps(t, extra, "broker,controller", "broker,controller", "broker,controller")
	for i, p := range all {
		maps.Copy(p, ca.Server(fmt.Sprint("node", i+1)).Properties())
		p["listeners"] = strings.Replace(p["listeners"], "PLAINTEXT", protocol, 1)
		p["listener.security.protocol.map"], p["transaction.state.log.num.partitions"] = "CONTROLLER:"+protocol, "1"
	}
	return all
}

// expectReplication commits a transaction that needs all three nodes, as followers
// and as leaders, and reads it back.
func expectReplication(t *testing.T, b *broker.Broker, secure *security.Client) *kadm.Client {
	c, err := kgo.NewClient(append(secure.KgoOpts(), kgo.SeedBrokers(b.Addr()), kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.TransactionalID("all"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	check(t, err)
	t.Cleanup(c.Close)
	ctx, admin, value := bounded(t), kadm.NewClient(c), strings.Repeat("0123456789", 30_000)
	eventually(t, "the topic is made", func() bool {
		_, err := admin.CreateTopic(ctx, 3, 3, map[string]*string{"min.insync.replicas": new("3")}, "safe")
		return err == nil || errors.Is(err, kerr.TopicAlreadyExists)
	})
	check(t, c.BeginTransaction())
	for partition := range int32(3) {
		check(t, c.ProduceSync(ctx, &kgo.Record{Topic: "safe", Partition: partition, Value: []byte(value)}).FirstErr())
	}
	check(t, c.EndTransaction(ctx, kgo.TryCommit))
	c.AddConsumeTopics("safe")
	var records []*kgo.Record
	for len(records) < 3 {
		records = append(records, c.PollFetches(ctx).Records()...)
		check(t, ctx.Err())
	}
	if string(records[0].Value) != value {
		t.Fatal("the record came back changed")
	}
	return admin
}

func TestAClusterWithSASLAndTLSEverywhere(t *testing.T) {
	t.Parallel()
	ca, jaas := securitytest.NewAuthority(t), filepath.Join(t.TempDir(), "jaas.conf")
	check(t, os.WriteFile(jaas, []byte("\ufeffKafkaServer {\r\n"+plainEntry+`username="voter" password=" q\"\\ " user_voter=" q\"\\ ";`+"\r\n};\r\n"), 0o600))
	nodes := start(t, securedCluster(t, ca, "SASL_SSL", props{
		"sasl.enabled.mechanisms": "SCRAM-SHA-512", "listener.name.controller.sasl.enabled.mechanisms": "PLAIN", "java.security.auth.login.config": jaas,
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scramEntry + `username="node" password="n" user_ann="a";`,
	})...)
	admin := expectReplication(t, nodes[0], securityOf(t, scramLogin(ca, "ann", "a")))

	bob := securityOf(t, scramLogin(ca, "bob", "b"))
	if err := probe(t, bob, nodes[2].Addr()); !errors.Is(err, security.ErrAuthentication) {
		t.Fatalf("a user who does not exist yet got %v", err)
	}
	_, err := admin.AlterUserSCRAMs(bounded(t), nil, []kadm.UpsertSCRAM{{User: "bob", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "b"}})
	check(t, err)
	eventually(t, "the new user logs in", func() bool { return probe(t, bob, nodes[2].Addr()) == nil })
}

func TestASessionIsRenewedUnderTLS(t *testing.T) {
	t.Parallel()
	ca := securitytest.NewAuthority(t)
	b := startLone(t, union(ca.Server("node").Properties(), props{
		"listeners": "SASL_SSL://127.0.0.1:0", "sasl.enabled.mechanisms": "PLAIN", "sasl.jaas.config": plainEntry + `user_ann="a";`,
	}))
	c, err := wiretest.Dial(b.Addr())
	check(t, err)
	defer c.Close()
	c.Conn, err = securityOf(t, scramLogin(ca, "ann", "a"), props{"sasl.mechanism": "PLAIN"}).Secure(bounded(t), b.Addr(), c.Conn)
	check(t, err)
	began, renewed := time.Now(), &kmsg.SASLAuthenticateResponse{}
	check(t, c.Send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00ann\x00a")}, &kmsg.MetadataRequest{}))
	check(t, errors.Join(c.Receive(&kmsg.SASLHandshakeResponse{}), c.Receive(renewed), c.Receive(&kmsg.MetadataResponse{})))
	check(t, kerr.ErrorForCode(renewed.ErrorCode))
	if waited := time.Since(began); waited < 50*time.Millisecond {
		t.Errorf("the handshake was answered after %v, without the pause that Java's client needs", waited)
	}
}

func TestAClusterWithMutualTLS(t *testing.T) {
	t.Parallel()
	ca, ssl := securitytest.NewAuthority(t), props{"security.protocol": "SSL"}
	nodes := start(t, securedCluster(t, ca, "SSL", props{
		"ssl.client.auth": "required", "ssl.principal.mapping.rules": `RULE:CN=(node)\d/$1/,RULE:CN=(Ann)/$1/L`,
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ann",
	})...)
	expectReplication(t, nodes[0], securityOf(t, ssl, ca.Client("Ann").Properties()))
	for name, p := range map[string]props{
		"no certificate":    {"ssl.ca.location": ca.File},
		"another authority": union(securitytest.NewAuthority(t).Client("Ann").Properties(), props{"ssl.truststore.location": ca.File}),
		"no rule":           ca.Client("Eve").Properties(),
	} {
		if probe(t, securityOf(t, ssl, p), nodes[0].Addr()) == nil {
			t.Errorf("a client with %s was served", name)
		}
	}
}

func TestANodeWithAWrongPasswordSaysSo(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, props{
		"listener.security.protocol.map": "CONTROLLER:SASL_PLAINTEXT", "sasl.enabled.mechanisms": "PLAIN", "connection.failed.authentication.delay.ms": "0",
		"sasl.jaas.config": plainEntry + `username="node" password="hunter2" user_node="hunter2";`,
	}, "controller", "broker")
	_, controllerLog := startLogged(t, all[0])
	all[1]["sasl.jaas.config"] = plainEntry + `username="node" password="hunter3";`
	ctx, cancel := context.WithCancel(t.Context())
	log, ended := &logBook{}, make(chan error)
	go func() {
		_, err := broker.Start(ctx, log.config(all[1]))
		ended <- err
	}()
	log.await(t, "cannot authenticate to a peer")
	controllerLog.await(t, "the password is wrong")
	cancel()
	if <-ended == nil || log.count("hunter")+controllerLog.count("hunter") > 0 {
		t.Error("the broker started, or a password was logged")
	}
}

func TestTheLogNamesAMismatchOfProtocols(t *testing.T) {
	t.Parallel()
	ca := securitytest.NewAuthority(t)
	var plaintext *security.Client
	ssl := securityOf(t, props{"security.protocol": "SSL", "ssl.ca.location": ca.File})
	for _, test := range []struct {
		listener string
		client   *security.Client
		want     string
	}{
		{"SSL", plaintext, "the client speaks plaintext, but this listener needs TLS"},
		{"PLAINTEXT", ssl, "the other side speaks TLS and this side plaintext"},
		{"SASL_PLAINTEXT", ssl, "the other side speaks TLS and this side plaintext"},
		{"SASL_SSL", ssl, "security.protocol must be SASL_SSL"},
	} {
		b, log := startLogged(t, loneProps(t, union(ca.Server("node").Properties(), props{"listeners": test.listener + "://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256"})))
		if probe(t, test.client, b.Addr()) == nil {
			t.Errorf("%v was served on %s", test.client, test.listener)
		}
		log.await(t, test.want)
	}
}

func TestBadStoresAndEntriesStopTheStart(t *testing.T) {
	t.Parallel()
	const key = "listener.name.sasl_plaintext.plain.sasl.jaas.config"
	for want, p := range map[string]props{
		"PLAIN has no users":            {},
		"does not end with a semicolon": {key: plainEntry + `user_a="hunter2"`},
		"module for PLAIN must be":      {key: `com.example.Ldap required user_a="hunter2";`},
		"is not username, password or":  {key: plainEntry + `user_a="a" usr_b="hunter2";`},
		"without a name or a password":  {key: plainEntry + `user_a="";`},
		"no.conf":                       {"java.security.auth.login.config": "no.conf"},
		"no.p12":                        {"listeners": "SSL://127.0.0.1:0", "ssl.keystore.location": "no.p12", "ssl.keystore.password": "hunter2"},
		"no login for its peers":        {key: plainEntry + `user_a="hunter2";`, "process.roles": "broker", "controller.quorum.voters": "2@127.0.0.1:0"},
	} {
		all := loneProps(t, union(props{"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "PLAIN"}, p))
		_, err := broker.Start(bounded(t), broker.Config{Properties: all})
		if !errors.Is(err, broker.ErrConfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no secret", err, want)
		}
	}
}

func TestClientsCannotLockPeersOut(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, props{"max.connections.per.ip": "0", "max.connections.per.ip.overrides": "127.0.0.1:1"}, "broker,controller", "broker")
	for _, p := range all {
		p["listeners"], p["listener.security.protocol.map"] = "CLIENTS://127.0.0.1:0,"+p["listeners"], "CLIENTS:PLAINTEXT"
	}
	b, log := startLogged(t, all[0])
	for range 2 {
		c, err := net.Dial("tcp", b.Addr())
		check(t, err)
		defer c.Close()
	}
	log.await(t, "127.0.0.1 has its max.connections.per.ip of 1")
	start(t, all[1])
	between, _, _ := strings.Cut(strings.SplitAfter(all[0]["listeners"], "PLAINTEXT://")[1], ",")
	check(t, probe(t, nil, between))
}
