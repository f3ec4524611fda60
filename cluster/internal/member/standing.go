package member

import "errors"

// Standing says why clients should go to other brokers, or returns nil.
func (m *Member) Standing() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.leaving || m.stopped:
		return errors.New("shutting down")
	case m.complaint != "":
		// A broker that is cut off never sees the metadata that fences it.
		return errors.New(m.complaint)
	case m.epoch == 0 || m.superseded:
		return errors.New("not registered")
	case !m.applied.Active(m.Config.NodeID):
		return errors.New("fenced")
	}
	return nil
}
