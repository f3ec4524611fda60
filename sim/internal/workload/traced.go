package workload

import (
	"github.com/kbench/kbench/internal/env"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/world"
)

// A tracedEnv notes in which transaction each of a producer's connections was last
// written to. A request to end a transaction does not say which, and is the last
// on its connection until it is answered.
type tracedEnv struct {
	*world.Process
	stage  *Stage
	writer *check.Writer
}

type tracedConn struct {
	*world.Conn
	env *tracedEnv
}

func (s *Stage) traced(p *world.Process, w *check.Writer) env.Env {
	if s.writtenIn == nil {
		s.writtenIn = map[*world.Conn]*check.Transaction{}
	}
	return &tracedEnv{p, s, w}
}

func (e *tracedEnv) Dial(address string, h env.Handler) env.Conn {
	return tracedConn{e.Process.Dial(address, h).(*world.Conn), e}
}

func (c tracedConn) Send(chunks ...env.Chunk) {
	c.env.stage.writtenIn[c.Conn] = c.env.writer.Latest()
	c.Conn.Send(chunks...)
}
