package shop

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cluster/kbenchtest"
)

func TestAnOrderOutlivesItsLeader(t *testing.T) {
	cluster := kbenchtest.Start(t, kbenchtest.Config{Brokers: 3})
	cluster.CreateTopic("orders", 1, nil)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("order-1")}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	cluster.Crash(cluster.Leader("orders", 0))

	consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	if got := consumer.PollFetches(t.Context()).Records(); len(got) != 1 || string(got[0].Value) != "order-1" {
		t.Fatalf("read %v", got)
	}
}
