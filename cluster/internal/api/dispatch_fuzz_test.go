package api_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/cluster/internal/wiretest"
)

// FuzzDispatch sends a node one frame, after which it must still serve others.
// The node is in this process, so a panic in it fails the test.
func FuzzDispatch(f *testing.F) {
	b, err := broker.Start(f.Context(), broker.Config{Properties: map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": f.TempDir(), "max.broker.partitions": "20",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}})
	if err != nil {
		f.Fatal(err)
	}
	defer b.Close()
	witness, err := wiretest.Dial(b.Addr())
	if err != nil {
		f.Fatal(err)
	}
	defer witness.Close()
	s := subject{Topic: wiretest.Topic{Name: "t"}}
	versions, err := witness.Ask(kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		f.Fatal(err)
	}
	for _, api := range versions.(*kmsg.ApiVersionsResponse).ApiKeys {
		for _, p := range s.permissions() {
			if p.request.Key() != api.ApiKey {
				continue
			}
			for _, version := range []int16{max(p.from, api.MinVersion), api.MaxVersion} {
				f.Add(kmsg.NewRequestFormatter().AppendRequest(nil, at(version, p.request), 1)[4:])
			}
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		others, c := client{witness, t}, connect(t, b.Addr())
		others.ask(12, s.Metadata(true)) // an earlier frame may have deleted it
		_, err := c.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		check(t, err)
		// A request may rightly be parked or have no response, so none is required.
		check(t, c.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
		_, _ = c.Read(make([]byte, 1))
		others.must(0, &kmsg.DescribeClusterRequest{})
	})
}
