package producer

import "github.com/kbench/kbench/net/client/internal/link"

// Refused fails the records that wait for a broker with which the producer
// cannot authenticate, or for metadata.
func (o *owner) Refused(err error) {
	p := (*Producer)(o)
	for _, part := range p.active {
		leader, _ := part.topic.meta.Leader(part.index)
		if part.inFlight == 0 && (leader == nil || link.Refused(leader.Data.Err())) {
			for _, b := range part.queue {
				p.fail(b, err)
			}
		}
	}
	p.wakeSenders()
}
