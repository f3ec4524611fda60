package api_test

import (
	"errors"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/wire"
)

func slowJoin(metadataBytes int) kmsg.Request {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "group", ProtocolType: "consumer", SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 3_600_000,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: make([]byte, metadataBytes)}},
	}
}

// Of 1 MiB, half is for requests that wait. Each connection here holds over
// 100 KiB for an hour, so no more than five of the twelve may stay.
func TestWaitingRequestsShareOneLimit(t *testing.T) {
	const connections, mayStay = 12, 5
	for name, test := range map[string]struct{ parkedBytes, behindBytes int }{"parked": {15 << 10, 0}, "behind a parked one": {0, 120 << 10}} {
		t.Run(name, func(t *testing.T) {
			first := startBroker(t, map[string]string{"queued.max.request.bytes": "1048576", "group.initial.rebalance.delay.ms": "3600000"})
			topic := first.create("quiet", 1)
			eventually(t, "a coordinator", func() bool {
				first.ask(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "group"})
				return first.ask(0, &kmsg.HeartbeatRequest{Group: "group"}).(*kmsg.HeartbeatResponse).ErrorCode == int16(wire.UnknownMemberID)
			})
			ended := make(chan error, connections)
			for range connections {
				c, requests := first.another(), []kmsg.Request{slowJoin(test.parkedBytes)}
				if test.behindBytes > 0 {
					requests = append(requests, slowJoin(test.behindBytes))
				}
				check(t, c.Send(requests...))
				go func() { ended <- c.Receive(requests[0].ResponseKind()) }()
			}
			for range connections - mayStay {
				if err := <-ended; err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatalf("a connection was not closed: %v", err)
				}
			}
			expect(t, "another client's offset", first.write(topic, 0, batch("x")), 0)
		})
	}
}
