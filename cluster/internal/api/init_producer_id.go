package api

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/peer"
	"github.com/kbench/kbench/net/wire"
)

// InitProducerId 0-5, for idempotent producers. As in Kafka, one without a
// transactional id always gets a new id.

// producerIDs is what is left of this broker's block of ids.
type producerIDs struct {
	mu    sync.Mutex
	block peer.ProducerIDs
}

// take returns the next id. If none is left, it goes on with fresh, if given.
func (p *producerIDs) take(fresh *peer.ProducerIDs) (int64, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.block.First == p.block.End {
		if fresh == nil {
			return -1, false
		}
		p.block = *fresh
	}
	p.block.First++
	return p.block.First - 1, true
}

func (s *Server) initProducerID(c *call, req *kmsg.InitProducerIDRequest) {
	answer := func(id int64, code wire.Code) {
		resp := req.ResponseKind().(*kmsg.InitProducerIDResponse)
		if resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = id, 0, int16(code); code != wire.None {
			resp.ProducerEpoch = -1
		}
		c.respond(resp)
	}
	if req.TransactionalID != nil || req.Version >= 3 && (req.ProducerID == -1) != (req.ProducerEpoch == -1) {
		answer(-1, wire.InvalidRequest)
		return
	}
	if id, ok := s.producerIDs.take(nil); ok {
		answer(id, wire.None)
		return
	}
	s.Controller.Call(&peer.Request{ProducerIDs: true}, func(r *peer.Response) {
		if id, ok := s.producerIDs.take(r.ProducerIDs); ok {
			answer(id, wire.None)
		} else {
			answer(-1, wire.CoordinatorLoadInProgress)
		}
	})
}
