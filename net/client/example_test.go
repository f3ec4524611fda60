package client_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"

	"github.com/kbench/kbench/net/client"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func ExampleProducer() {
	ctx := context.Background()
	p := must(client.NewProducer(ctx, client.DefaultProducerConfig(brokerAddress)))
	defer p.Close(ctx)

	// One callback serves all records, so that Send allocates nothing.
	items, topic := []string{"tea", "rice"}, newName("orders")
	report := func(r client.Result) { fmt.Println(items[r.Token], "is at offset", r.Offset, "error:", r.Err) }
	for i, item := range items {
		if err := p.Send(ctx, &client.Message{Topic: topic, Value: []byte(item), Token: int64(i)}, report); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// tea is at offset 0 error: <nil>
	// rice is at offset 1 error: <nil>
}

// One goroutine polls and commits, and workers share each poll by key, which
// keeps every key's order. Since the next Poll waits for them, they need no
// copies, and no rebalance can take a partition from under them.
func ExampleConsumer_workers() {
	ctx, topic := context.Background(), newName("words")
	p := must(client.NewProducer(ctx, client.DefaultProducerConfig(brokerAddress)))
	words := strings.Fields("to be or not to be")
	for _, word := range words {
		must(p.SendSync(ctx, &client.Message{Topic: topic, Key: []byte(word)}))
	}
	defer p.Close(ctx)

	cfg := client.DefaultConsumerConfig(brokerAddress)
	cfg.GroupID, cfg.AutoCommit, cfg.AutoOffsetReset = newName("counters"), false, client.ResetEarliest
	c := must(client.NewConsumer(ctx, cfg))
	defer c.Close(ctx)
	if err := c.Subscribe(topic); err != nil {
		log.Fatal(err)
	}

	const workers = 3
	var queues [workers]chan *client.Record
	var counts [workers]map[string]int
	var unfinished sync.WaitGroup
	for i := range queues {
		queues[i], counts[i] = make(chan *client.Record, cfg.MaxPollRecords), map[string]int{}
		defer close(queues[i])
		go func() {
			for r := range queues[i] {
				counts[i][string(r.Key)]++
				unfinished.Done()
			}
		}()
	}
	for seen := 0; seen < len(words); {
		records := must(c.Poll(ctx))
		unfinished.Add(len(records))
		for i := range records {
			queues[client.KeyPartition(records[i].Key, workers)] <- &records[i]
		}
		unfinished.Wait()
		if err := c.Commit(ctx); err != nil {
			log.Print(err) // these records may be read again
		}
		seen += len(records)
	}
	fmt.Println("be:", counts[client.KeyPartition([]byte("be"), workers)]["be"])
	// Output: be: 2
}
