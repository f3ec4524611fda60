package api

import "github.com/twmb/franz-go/pkg/kmsg"

// DescribeClientQuotas 0-1. There are no quotas, but kafka-configs asks for
// them before it describes users.

func (*Server) describeClientQuotas(c *call, req *kmsg.DescribeClientQuotasRequest) {
	resp := req.ResponseKind().(*kmsg.DescribeClientQuotasResponse)
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // null is for errors
	c.respond(resp)
}
