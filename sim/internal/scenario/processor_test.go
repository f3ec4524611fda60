package scenario

import (
	"strings"
	"testing"
)

const pipeline = `topics: [{name: orders}, {name: invoices}]
consumers: [{name: reader, group: audit}]
processors:
  - {name: biller, group: billing, set: {linger.ms: 9, max.poll.records: 7}}
  - {name: spare, standby-for: biller, protocol: 1}
steps:
  - {stall: affected, when: commit-requests}
  - {kill: leader, of: __transaction_state}
`

func TestAStandbyHasItsPrimarysPlace(t *testing.T) {
	s := mustParse(t, pipeline)
	for _, p := range s.Processors {
		producer, consumer, err := p.Configs()
		if err != nil || p.From != "orders" || p.To != "invoices" || producer.TransactionalID != "biller" || consumer.GroupID != "billing" || !consumer.ReadCommitted {
			t.Errorf("%+v has the id %q and the group %q (%v)", p, producer.TransactionalID, consumer.GroupID, err)
		}
	}
	if producer, consumer, _ := s.Processors[0].Configs(); producer.Linger.Milliseconds() != 9 || consumer.MaxPollRecords != 7 {
		t.Errorf("linger %v, and %d records in a poll", producer.Linger, consumer.MaxPollRecords)
	}
}

func TestMistakesInProcessorsAreRefused(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"group: billing", "to: orders", "line 4: to: list the topic"},
		{"group: billing", "group: audit", `a consumer is in group "audit"`},
		{"protocol: 1", "protocol: 3", "line 5: protocol: 3 is not between 1 and 2"},
		{"standby-for: biller", "standby-for: spare", "unknown earlier processor"},
		{"name: spare", "name: reader", "is taken"},
		{"linger.ms: 9", "acks: 1", "transactional.id needs"},
		{"linger.ms: 9", "transactional.id: x", "sets transactional.id itself"},
		{"linger.ms: 9", "client.rack: a", "no effect"},
		{"linger.ms: 9", "ssl.keystore.location: a.jks", "no TLS or SASL"},
		{"stall: affected", "wipe: affected", "affects a client"},
		{"steps:", "producers: [{name: shop, set: {transactional.id: x}}]\nsteps:", "only a processor"},
		{"kill: leader", "fail-folder: leader", "two-folders"},
	} {
		if _, err := Parse([]byte(strings.Replace(pipeline, c.from, c.to, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.to, err, c.want)
		}
	}
}
