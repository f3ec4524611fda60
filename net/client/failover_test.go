package client_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestClientsFollowTheLeader(t *testing.T) {
	addresses, stop := startCluster(t, properties("group.initial.rebalance.delay.ms=0 offsets.topic.num.partitions=1"))
	bootstrap, topic := "bootstrap.servers="+strings.Join(addresses, ","), "failover"
	adm := kadm.NewClient(franz(t, kgo.SeedBrokers(addresses...)))
	eventually(t, "three brokers can take replicas", func() bool {
		_, err := adm.CreateTopic(bounded(t), 1, 3, map[string]*string{"min.insync.replicas": new("2")}, topic)
		return err == nil
	})
	p, reader := newProducer(t, bootstrap, "batch.size=200 buffer.memory=2000"), member(t, topic, bootstrap, newGroup())
	sendNumbers(t, p, topic, 0, 10)
	seenByAll(t, 10, reader)
	topics, err := adm.ListTopics(bounded(t), topic)
	check(t, err)

	// Records flow without a break from before the stop until after it.
	var got results
	var wg sync.WaitGroup
	ctx, stopped, total := bounded(t), newGate(t), 10
	wg.Go(func() {
		for after := 0; after < 200; total++ {
			if err := p.Send(ctx, numbered(topic, total), got.add); err != nil {
				t.Error(err)
				return
			}
			if stopped.opened.Err() != nil {
				after++
			}
		}
	})
	defer wg.Wait()
	defer stopped.open()
	eventually(t, "records flow", func() bool { return len(got.all()) > 50 })
	began := time.Now()
	stop(topics[topic].Partitions[0].Leader)
	stopped.open()
	wg.Wait()
	check(t, p.Flush(ctx))
	t.Logf("%d records, with %d retries, were acknowledged %v after the stop began", total, p.Stats().Retries, time.Since(began))
	equal(t, "callbacks", len(got.all()), total-10)
	for _, r := range got.all() {
		check(t, r.Err)
		equal(t, "offset", r.Offset, r.Token)
	}
	seenByAll(t, total, reader)
	seen, err := reader.state()
	check(t, err)
	equal(t, "records", seen, numbers(0, total))
	check(t, reader.Commit(bounded(t)))
}
