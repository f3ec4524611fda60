package api

import "github.com/twmb/franz-go/pkg/kmsg"

var authenticationAPIs = map[kmsg.Key]api{}

// principal returns who is at the other end, as ACLs name it.
func (c *conn) principal() string { return "User:ANONYMOUS" }
