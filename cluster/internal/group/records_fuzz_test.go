package group_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/engine/record"
)

// FuzzGroupRecords loads any record from the offsets topic. The coordinator may
// refuse to serve, but must answer.
func FuzzGroupRecords(f *testing.F) {
	protocol, instance := "range", "pod"
	f.Add((&kmsg.OffsetCommitKey{Version: 1, Group: "shop", Topic: "orders"}).AppendTo(nil), (&kmsg.OffsetCommitValue{Version: 4, Offset: 7}).AppendTo(nil))
	for version := range int16(5) {
		f.Add((&kmsg.GroupMetadataKey{Version: 2, Group: "shop"}).AppendTo(nil), (&kmsg.GroupMetadataValue{
			Version: version, ProtocolType: "consumer", Protocol: &protocol,
			Members: []kmsg.GroupMetadataValueMember{{MemberID: "a", InstanceID: &instance, SessionTimeoutMillis: 9000}, {MemberID: "b"}},
		}).AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := loaded(t, record.None, key, value)
		if ask[*kmsg.OffsetFetchResponse](w, &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "shop"}}}) == nil ||
			ask[*kmsg.DescribeGroupsResponse](w, &kmsg.DescribeGroupsRequest{Groups: []string{"shop"}}) == nil {
			t.Error("there was no answer")
		}
		ask[*kmsg.LeaveGroupResponse](w, &kmsg.LeaveGroupRequest{Group: "shop", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "a"}, {MemberID: "b"}}})
	})
}
