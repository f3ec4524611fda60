package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// DescribeID prints the cluster's id.
func (c Cluster) DescribeID(ctx context.Context) error {
	metadata, err := c.Admin.BrokerMetadata(ctx)
	if err != nil {
		return err
	}
	if metadata.Cluster == "" {
		return errors.New("the cluster reports no id")
	}
	c.Printf("Cluster ID: %s\n", metadata.Cluster)
	return nil
}

// Unregister has the controller forget a broker.
func (c Cluster) Unregister(ctx context.Context, id int32) error {
	req := kmsg.NewPtrUnregisterBrokerRequest()
	req.BrokerID = id
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return Explain(fmt.Sprint("broker ", id), err, Text(resp.ErrorMessage))
	}
	c.Printf("Broker %d is no longer registered.\n", id)
	return nil
}
