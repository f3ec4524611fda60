package api

// measure tells the Meter of calls whose replies are leaving.
func (s *Server) measure(calls []*call) {
	now := s.Env.Now()
	for _, c := range calls {
		var replyBytes int64
		for _, chunk := range c.chunks {
			replyBytes += chunk.Size()
		}
		s.Meter.Answered(c.header.Key, now.Sub(c.began), int64(c.frameBytes), replyBytes)
	}
}
