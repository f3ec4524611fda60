package auth

import "github.com/twmb/franz-go/pkg/kmsg"

// Operations is a set of operations, with a bit for each as on the wire.
type Operations int32

const (
	describing = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	reshaping  = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter
	consuming  = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
)

// OperationsOf returns all that can be done to a topic, a group or the cluster.
func OperationsOf(kind kmsg.ACLResourceType) Operations {
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return describing | reshaping | consuming | 1<<kmsg.ACLOperationWrite
	case kmsg.ACLResourceTypeGroup:
		return describing | consuming
	case kmsg.ACLResourceTypeCluster:
		return describing | reshaping | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
	}
	return 0
}

// Allowed returns all that the client may do to the named resource.
func (a Authorizer) Allowed(who Client, kind kmsg.ACLResourceType, name string) Operations {
	set := OperationsOf(kind)
	for op := kmsg.ACLOperationRead; op <= kmsg.ACLOperationIdempotentWrite; op++ {
		if set&(1<<op) != 0 && !a.Allows(who, op, kind, name) {
			set &^= 1 << op
		}
	}
	return set
}
