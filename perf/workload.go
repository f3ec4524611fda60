package perf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/perf/internal/admin"
	"github.com/kbench/kbench/perf/load"
	"github.com/kbench/kbench/perf/result"
	"github.com/kbench/kbench/perf/suites"
)

// A workload is a case that is ready to run, and what was measured of it.
type workload struct {
	suites.Case
	records  int64 // scaled
	client   load.Client
	producer client.ProducerConfig
	consumer client.ConsumerConfig
	measured result.Case
}

func newWorkload(c suites.Case, o Options) (*workload, error) {
	c.Replicas = cmp.Or(c.Replicas, min(o.Brokers, 3))
	switch {
	case c.Replicas > o.Brokers && o.Contestants[0].local():
		return nil, fmt.Errorf("%d replicas need as many brokers, and there are %d", c.Replicas, o.Brokers)
	case c.Kind == suites.Failover && c.Replicas < 3 && o.Contestants[0].local():
		return nil, errors.New("a failover needs three brokers and three replicas")
	}
	w := &workload{Case: c, records: int64(math.Ceil(float64(c.Records) * o.Scale)), client: o.Client}
	var err error
	if w.producer, _, err = client.ParseProducerConfig(c.Producer); err != nil {
		return nil, err
	}
	if w.consumer, _, err = client.ParseConsumerConfig(c.Consumer); err != nil {
		return nil, err
	}
	w.measured = result.Case{Name: c.Name, Kind: string(c.Kind), Settings: w.settings(), Sweep: (*result.Sweep)(c.Sweep)}
	return w, nil
}

func (w *workload) settings() map[string]string {
	settings := map[string]string{}
	for key, value := range map[string]float64{
		"records": float64(w.records), "record_size": float64(w.RecordSize), "keys": float64(w.Keys),
		"compressibility": w.Compressibility, "rate": w.Rate, "partitions": float64(w.Partitions), "replicas": float64(w.Replicas),
		"producers": float64(w.Producers), "consumers": float64(w.Consumers), "passes": float64(w.Passes),
	} {
		if value != 0 {
			settings[key] = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	if w.Fault != "" {
		settings["fault"] = string(w.Fault)
	}
	result.AddProperties(settings, "producer.", w.Producer)
	result.AddProperties(settings, "consumer.", w.Consumer)
	result.AddProperties(settings, "topic.", w.Topic)
	return settings
}

// disruptive workloads start or stop brokers. They need no warm-up, and run
// last, since a broker that restarted is cold again.
func (w *workload) disruptive() bool { return w.Kind == suites.Startup || w.Kind == suites.Failover }

// storedBytes estimates the size of the workload's topic over all replicas.
func (w *workload) storedBytes() float64 {
	const recordOverhead = 16
	return float64(w.records) * float64(w.RecordSize+recordOverhead) * float64(w.Replicas)
}

func (w *workload) topic() admin.Topic {
	return admin.Topic{Partitions: w.Partitions, Replicas: w.Replicas, Configs: w.Topic}
}

func (w *workload) produceOptions(bootstrap []string, topic string) (load.ProduceOptions, error) {
	payload, err := load.RandomPayload(w.RecordSize, w.Compressibility)
	o := load.ProduceOptions{
		Client: w.client, Config: w.producer, Topic: topic, Payload: payload,
		Records: w.records, Rate: w.Rate, Producers: w.Producers, Keys: int64(w.Keys),
	}
	o.Config.BootstrapServers = bootstrap
	return o, err
}

func (w *workload) source(bootstrap []string, topic string) load.Source {
	source := load.Source{Client: w.client, Config: w.consumer, Topic: topic, Consumers: w.Consumers}
	source.Config.BootstrapServers, source.Config.AutoOffsetReset = bootstrap, client.ResetEarliest
	return source
}
