package consumer

import (
	"slices"

	"github.com/kbench/kbench/net/client/internal/link"
)

// Refused fails the commits that wait, and has the next poll return err.
func (o *owner) Refused(err error) {
	c := (*Consumer)(o)
	for len(c.commits.queue) > 0 && !c.commits.inFlight {
		c.endCommit(err)
	}
	if !slices.ContainsFunc(c.problems, func(p problem) bool { return link.Refused(p.err) }) {
		c.problems = append(c.problems, problem{err: err})
	}
}
