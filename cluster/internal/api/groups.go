package api

import (
	"net"

	"github.com/kbench/kbench/cluster/internal/group"
)

func (s *Server) coordinate(c *call) {
	if req, ok := c.decode(); ok {
		host, _, _ := net.SplitHostPort(c.conn.link.RemoteAddress())
		s.Groups.Handle(group.Client{ID: string(c.header.ClientID), Host: host}, req, c.respond)
	}
}
