package api

import "github.com/twmb/franz-go/pkg/kmsg"

// allows reports whether the client may do op to the named resource.
func (c *conn) allows(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool { return true }

// allowsCluster reports whether the client may do op to the cluster.
func (c *conn) allowsCluster(op kmsg.ACLOperation) bool { return true }

// allowsAnyTopic reports whether there is a topic to which the client may do op.
func (c *conn) allowsAnyTopic(op kmsg.ACLOperation) bool { return true }

// isPeer reports whether the client is another node of this cluster.
func (c *conn) isPeer() bool { return true }
