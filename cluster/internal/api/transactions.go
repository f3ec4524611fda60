package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/group"
)

// coordinators are the parts of a broker that producers and groups register with.
type coordinators struct {
	Groups *group.Coordinator

	producerIDs producerIDs
}

var transactionAPIs = map[kmsg.Key]api{
	kmsg.InitProducerID:  {0, 5, smallBytes, perResource, decoded((*Server).initProducerID)},
	kmsg.FindCoordinator: {0, 6, smallBytes, perResource, decoded((*Server).findCoordinator)},
}
