package api

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/auth"
	"github.com/kbench/kbench/net/wire"
)

// AlterUserScramCredentials 0. The controller decides, but knows nothing of the
// users that a broker's JAAS entries declare.

// alterScram refuses a password that no listener would heed. Its owner would
// believe the old one to be void.
func (s *Server) alterScram(c *call, req *kmsg.AlterUserSCRAMCredentialsRequest) {
	refused := map[string]bool{}
	for _, u := range req.Upsertions {
		if mechanism, ok := auth.ScramMechanism(u.Mechanism).Name(); ok && s.declaresEverywhere(mechanism, u.Name) {
			refused[u.Name] = true
		}
	}
	req.Upsertions = slices.DeleteFunc(req.Upsertions, func(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) bool { return refused[u.Name] })
	req.Deletions = slices.DeleteFunc(req.Deletions, func(d kmsg.AlterUserSCRAMCredentialsRequestDeletion) bool { return refused[d.Name] })
	forwardRest(c, req, len(req.Upsertions)+len(req.Deletions), func(resp *kmsg.AlterUserSCRAMCredentialsResponse) {
		for _, user := range slices.Sorted(maps.Keys(refused)) {
			resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
				User: user, ErrorCode: int16(wire.UnacceptableCredential),
				ErrorMessage: new("the broker's JAAS entry declares this user: change the password there, and restart"),
			})
		}
	})
}

// declaresEverywhere reports whether clients can use a mechanism, and each
// listener that offers it to them declares the user.
func (s *Server) declaresEverywhere(mechanism, user string) (declared bool) {
	for _, l := range s.Config.Advertised {
		if users := s.Config.Security.Listeners[l.Name].SASL; slices.Contains(users.Offered(), mechanism) {
			if declared = users.Declares(mechanism, user); !declared {
				return false
			}
		}
	}
	return declared
}
