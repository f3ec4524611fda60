package suites

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/perf/load"
)

// settingsOf lists the settings that each kind uses.
var settingsOf = map[Kind][]string{
	Produce:  {"records", "record_size", "compressibility", "keys", "partitions", "replicas", "topic", "producer", "producers", "rate"},
	Consume:  {"records", "record_size", "compressibility", "keys", "partitions", "replicas", "topic", "producer", "consumer", "consumers", "passes"},
	Latency:  {"records", "record_size", "compressibility", "partitions", "replicas", "topic", "producer", "consumer"},
	Startup:  {"record_size", "producer"},
	Failover: {"record_size", "replicas", "topic", "producer", "rate", "fault"},
	Group:    {"partitions", "replicas", "topic", "consumer", "consumers"},
}

// fallbacks hold where neither the case nor the suite's defaults say anything.
var fallbacks = map[string]string{"record_size": "100", "partitions": "1", "producers": "1", "consumers": "1", "passes": "1"}

// settings are the keys of every kind.
func (c *Case) settings() fields {
	return fields{
		"records":         number(&c.Records, 1, 2_000_000_000),
		"record_size":     number(&c.RecordSize, 0, load.MaxRecordBytes),
		"compressibility": number(&c.Compressibility, 0, 1),
		"keys":            number(&c.Keys, 0, 2_000_000_000),
		"rate":            number(&c.Rate, 0, 1e9),
		"partitions":      number(&c.Partitions, 1, 100_000),
		"replicas":        number(&c.Replicas, 1, 9),
		"producers":       number(&c.Producers, 1, 1000),
		"consumers":       number(&c.Consumers, 1, 1000),
		"passes":          number(&c.Passes, 1, 1000),
		"fault":           oneOf(&c.Fault, StopLeader, KillLeader, KillController),
		"producer":        properties(&c.Producer, checkClient(client.ParseProducerConfig)),
		"consumer":        properties(&c.Consumer, checkClient(client.ParseConsumerConfig)),
		"topic":           properties(&c.Topic, checkTopic),
	}
}

// checkClient refuses also what a client would only warn of: a setting without
// effect would be recorded in the result as if it had one.
func checkClient[Config any](parse func(map[string]string) (Config, []string, error)) func(map[string]string) error {
	return func(properties map[string]string) error {
		for _, key := range []string{"bootstrap.servers", "group.id"} {
			if _, set := properties[key]; set {
				return fmt.Errorf("%s is set by the run", key)
			}
		}
		_, warnings, err := parse(properties)
		if err == nil && len(warnings) > 0 {
			return errors.New(warnings[0])
		}
		return err
	}
}

func checkTopic(properties map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if err := config.CheckDynamic(config.TopicScope, key, properties[key]); err != nil {
			return err
		}
	}
	return nil
}

// checkBroker refuses what kbench would not start with, and what it would
// ignore while a peer obeyed it.
func checkBroker(properties map[string]string) error {
	_, warnings, err := config.ParseServer(properties)
	if err == nil && len(warnings) > 0 {
		return errors.New(warnings[0])
	}
	return err
}

// ownSettings are the keys of the case's kind.
func (c *Case) ownSettings() fields {
	own := c.settings()
	maps.DeleteFunc(own, func(key string, _ func(*yaml.Node) error) bool { return !slices.Contains(settingsOf[c.Kind], key) })
	return own
}

// readCase lays an entry over those defaults that its kind uses.
func readCase(entry, defaults *yaml.Node) (c *Case, sweep *yaml.Node, err error) {
	c = &Case{}
	head := fields{
		"name": name(&c.Name), "kind": oneOf(&c.Kind, slices.Sorted(maps.Keys(settingsOf))...),
		"max_rounds": number(&c.MaxRounds, 1, 1000), "sweep": later(&sweep),
	}
	// A first reading finds the kind, and misspelt keys before their absence is felt.
	all := maps.Clone(head)
	for key := range c.settings() {
		all[key] = func(*yaml.Node) error { return nil }
	}
	if err := all.read(entry); err != nil {
		return nil, nil, err
	}
	if c.Name == "" || c.Kind == "" {
		return nil, nil, errorAt(entry, "a case needs a name and a kind")
	}

	own := c.ownSettings()
	setIfUsed := func(key string, value *yaml.Node) error {
		if own[key] == nil {
			return nil
		}
		return own.set(key, value)
	}
	for key, value := range fallbacks {
		err = errors.Join(err, setIfUsed(key, &yaml.Node{Kind: yaml.ScalarNode, Value: value}))
	}
	if err == nil && defaults != nil {
		err = entries(defaults, setIfUsed)
	}
	if err != nil {
		return nil, nil, err
	}
	return c, sweep, entries(entry, func(key string, value *yaml.Node) error {
		if own[key] == nil && head[key] == nil {
			return fmt.Errorf("a case of kind %s does not use this", c.Kind)
		}
		return setIfUsed(key, value)
	})
}

// vary makes the case one of a sweep. A setting with a dot, such as
// producer.batch.size, is a Kafka property.
func (c *Case) vary(setting string, value *yaml.Node) error {
	c.Sweep = &Sweep{Name: c.Name, Setting: setting, Value: value.Value}
	c.Name += "-" + value.Value
	if !namePattern.MatchString(c.Name) {
		return fmt.Errorf("%q cannot be part of a case's name", value.Value)
	}
	key, property, nested := strings.Cut(setting, ".")
	if nested {
		value = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Value: property, Line: value.Line}, value}}
	}
	return c.ownSettings().set(key, value)
}

// check looks at what no single key decides.
func (c *Case) check() error {
	switch {
	case c.Records == 0 && slices.Contains(settingsOf[c.Kind], "records"):
		return errors.New("it needs records")
	case c.Kind == Failover && (c.Fault == "" || c.Rate == 0):
		return errors.New("it needs a fault and a rate")
	}
	return nil
}
