package replicas

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kbench/kbench/cmd/kbench/internal/admin"
)

// debuggingReplica is the replica id to which a follower, too, answers a fetch.
const debuggingReplica = -2

// ClientOption is what the client given to Verify needs: the newest Fetch that
// names topics rather than their ids.
func ClientOption() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	return kgo.MaxVersions(versions)
}

// An answer is one broker's response to a round's fetch.
type answer struct {
	partitions map[admin.Partition]kmsg.FetchResponseTopicPartition
	err        error
}

func (a answer) of(p admin.Partition) (batches []byte, highWatermark int64, err error) {
	found, ok := a.partitions[p]
	if !ok {
		return nil, 0, cmp.Or(a.err, errors.New("the broker left it out of its answer"))
	}
	return found.RecordBatches, found.HighWatermark, kerr.ErrorForCode(found.ErrorCode)
}

func (v *verifier) fetchAll(ctx context.Context, partitions []*partition) map[int32]answer {
	byBroker := map[int32][]*partition{}
	for _, p := range partitions {
		for _, id := range p.replicas {
			byBroker[id] = append(byBroker[id], p)
		}
	}
	var (
		mu    sync.Mutex
		group sync.WaitGroup
	)
	answers := map[int32]answer{}
	for id, held := range byBroker {
		group.Go(func() {
			a := v.fetch(ctx, id, held)
			mu.Lock()
			defer mu.Unlock()
			answers[id] = a
		})
	}
	group.Wait()
	return answers
}

// fetch does not wait for data: one idle broker would hold up every round.
func (v *verifier) fetch(ctx context.Context, broker int32, partitions []*partition) answer {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.MaxBytes = debuggingReplica, 50<<20
	for _, p := range partitions {
		if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.Topic})
		}
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Index, int64(p.next), v.FetchBytes
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, wanted)
	}
	resp, err := req.RequestWith(ctx, v.Broker(int(broker)))
	if err != nil {
		return answer{err: err}
	}
	a := answer{map[admin.Partition]kmsg.FetchResponseTopicPartition{}, kerr.ErrorForCode(resp.ErrorCode)}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			a.partitions[admin.Partition{Topic: t.Topic, Index: p.Partition}] = p
		}
	}
	return a
}
