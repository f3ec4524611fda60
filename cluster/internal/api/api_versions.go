package api

import (
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/wire"
)

// ApiVersions 0-4. The one feature listed makes clients use the second
// transaction protocol. Those that do not know it are served the first.

const (
	transactionFeature      = "transaction.version"
	transactionFeatureLevel = 2
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (s *Server) apiVersions(c *call, req *kmsg.ApiVersionsRequest) {
	resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
	if req.Version >= 3 && (!softwareName.MatchString(req.ClientSoftwareName) || !softwareName.MatchString(req.ClientSoftwareVersion)) {
		resp.ErrorCode = int16(wire.InvalidRequest)
	} else {
		resp.ApiKeys = c.conn.versionsOf(slices.Sorted(maps.Keys(c.conn.apis))...)
		resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{{Name: transactionFeature, MinVersion: transactionFeatureLevel, MaxVersion: transactionFeatureLevel}}
		resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{{Name: transactionFeature, MinVersionLevel: transactionFeatureLevel, MaxVersionLevel: transactionFeatureLevel}}
		resp.FinalizedFeaturesEpoch = 1 // features never change
	}
	c.respond(resp)
}

// apiVersionsTooNew answers in version 0, which every client reads, with the
// versions in which to ask again.
func (c *conn) apiVersionsTooNew() kmsg.Response {
	return &kmsg.ApiVersionsResponse{ErrorCode: int16(wire.UnsupportedVersion), ApiKeys: c.versionsOf(kmsg.ApiVersions)}
}

func (c *conn) versionsOf(keys ...kmsg.Key) (versions []kmsg.ApiVersionsResponseApiKey) {
	for _, key := range keys {
		versions = append(versions, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: c.apis[key].min, MaxVersion: c.apis[key].max})
	}
	return versions
}
