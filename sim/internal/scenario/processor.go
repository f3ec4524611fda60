package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kbench/kbench/net/client"
)

// A Processor turns each record of one topic into a record of another, with a
// transaction for each poll. Its name is its transactional id.
type Processor struct {
	Name  string `yaml:"name"`
	From  string `yaml:"from,omitempty"`
	To    string `yaml:"to,omitempty"`
	Group string `yaml:"group,omitempty"`
	// Protocol is 1 or 2.
	Protocol int `yaml:"protocol,omitempty"`
	// Work is the mean time that a transaction stays open before it is ended.
	Work time.Duration `yaml:"work,omitempty"`
	// AbortEvery makes it abort one in so many transactions of its own accord.
	AbortEvery int `yaml:"abort-every,omitempty"`
	// Keys is how many keys it uses. With none, each input offset is one.
	Keys int `yaml:"keys,omitempty"`
	// StandbyFor names a processor whose id this one takes over while that seems dead.
	StandbyFor string `yaml:"standby-for,omitempty"`
	// Set holds the properties of its producer and of its consumer.
	Set Settings `yaml:"set,omitempty"`
}

var processorDefaults = Settings{"max.block.ms": "1500", "transaction.timeout.ms": "3000"}

// Configs returns the processor's configurations, without their bootstrap servers.
func (p Processor) Configs() (client.ProducerConfig, client.ConsumerConfig, error) {
	set := Merged(processorDefaults, p.Set, Settings{"transactional.id": cmp.Or(p.StandbyFor, p.Name), "isolation.level": "read_committed"})
	// Each client warns of the other's keys.
	producer, _, producerErr := Producer{Name: p.Name, Set: set}.Config()
	consumer, _, consumerErr := Consumer{Name: p.Name, Group: p.Group, Set: set}.Config()
	return producer, consumer, cmp.Or(producerErr, consumerErr)
}

func checkProcessorSettings(set Settings) error {
	if err := refuseSecurity(set); err != nil {
		return err
	}
	for _, key := range []string{"transactional.id", "isolation.level", "group.id", "enable.auto.commit", "auto.offset.reset"} {
		if _, ok := set[key]; ok {
			return fmt.Errorf("a processor sets %s itself", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		one := Settings{key: set[key]}
		// A key that both clients warn of has no effect on either.
		if _, warnings, _ := (Consumer{Set: one}).Config(); len(warnings) > 0 {
			if _, warnings, _ := (Producer{Set: one}).Config(); len(warnings) > 0 {
				return strictly(warnings, nil)
			}
		}
	}
	_, _, err := Processor{Name: "processor", Set: set}.Configs()
	return err
}

var errTransactionalProducer = errors.New("transactional.id: only a processor has transactions")

func (s *Scenario) fillProcessors() {
	for i := range s.Processors {
		p := &s.Processors[i]
		like := Processor{From: s.Topics[0].Name, To: s.Topics[len(s.Topics)-1].Name, Group: "processors"}
		if primary := s.Processor(p.StandbyFor); primary != nil && primary.From != "" {
			like = *primary
		}
		p.From, p.To, p.Group, p.Protocol = cmp.Or(p.From, like.From), cmp.Or(p.To, like.To), cmp.Or(p.Group, like.Group), cmp.Or(p.Protocol, 2)
	}
}

// Processor returns the processor of that name, or nil.
func (s *Scenario) Processor(name string) *Processor {
	if i := slices.IndexFunc(s.Processors, func(p Processor) bool { return p.Name == name }); i >= 0 {
		return &s.Processors[i]
	}
	return nil
}

func (v *validator) processors() {
	var primaries []string
	for i, p := range v.Processors {
		path := fmt.Sprintf("processors.%d.", i+1)
		v.clients = append(v.clients, v.newName(path+"name", p.Name))
		v.oneOf(path+"from", "topic", p.From, v.topics...)
		v.oneOf(path+"to", "topic", p.To, v.topics...)
		v.require(slices.Index(v.topics, p.From) < slices.Index(v.topics, p.To), path+"to",
			"list the topic that it writes after the one that it reads, so that no record goes round for ever")
		v.require(!slices.ContainsFunc(v.Consumers, func(c Consumer) bool { return c.Group == p.Group }), path+"group", "a consumer is in group %q", p.Group)
		v.require(!slices.ContainsFunc(v.Processors, func(o Processor) bool { return o.Group == p.Group && o.From != p.From }), path+"from",
			"the processors of group %q read different topics", p.Group)
		v.number(path+"protocol", p.Protocol, 1, 2)
		v.duration(path+"work", p.Work)
		v.number(path+"abort-every", p.AbortEvery, 0, maxRecords)
		v.number(path+"keys", p.Keys, 0, maxRecords)
		v.settings(path+"set", p.Set, checkProcessorSettings)
		if p.StandbyFor == "" {
			primaries = append(primaries, p.Name)
		} else {
			v.oneOf(path+"standby-for", "earlier processor", p.StandbyFor, primaries...)
		}
	}
}
