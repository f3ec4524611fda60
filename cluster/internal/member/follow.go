package member

import (
	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/cluster/internal/peer"
	"github.com/kbench/kbench/internal/observe"
)

// Follow fetches the committed metadata until the member stops. It is for a
// broker that is no voter, and so has no metadata log of its own.
func (m *Member) Follow(from peer.Caller, observer observe.Observer) {
	m.follow(from, observer, new(meta.Image))
}

func (m *Member) follow(from peer.Caller, observer observe.Observer, image *meta.Image) {
	from.Call(&peer.Request{FetchMetadata: &peer.FetchMetadata{After: image.Index}}, func(r *peer.Response) {
		if r.Snapshot {
			image = new(meta.Image)
		}
		for _, entry := range r.Entries {
			image = image.Apply(entry)
			image.Report(observer)
		}
		m.OnImage(image)
		m.mu.Lock()
		stopped := m.stopped
		m.mu.Unlock()
		if !stopped {
			m.follow(from, observer, image)
		}
	})
}
