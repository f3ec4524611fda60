package txn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/coord"
	"github.com/kbench/kbench/cluster/internal/txn/gate"
	"github.com/kbench/kbench/internal/rules"
)

// The records of the topic are Kafka's. A key begins with its type and a value
// with its version.
const (
	keyType      = 0
	valueVersion = 1

	// bumpingVersion is the transaction version of an end that bumps the epoch.
	bumpingVersion = 2
	// ownTag numbers the one tagged field that kbench adds to a record or a message
	// of Kafka's. Kafka counts its own from zero, and skips those it does not know.
	// In a record it holds the predecessor's epoch and whether it timed out.
	ownTag = 10000
)

func encodeKey(id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyType, TransactionalID: id}
	return key.AppendTo(make([]byte, 0, 4+len(id)))
}

func (s *shard) encode(id string, e entry) coord.Record {
	// A coordinator that keeps the list in memory until the end leaves its successor
	// to commit only the partitions that were added after the failover.
	if e.state == ongoing && !s.Rules.On(rules.ReplicateTxnPartitions) {
		e.partitions = nil
	}
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.ProducerID, value.ProducerEpoch = valueVersion, e.producer.ID, e.producer.Epoch
	value.TimeoutMillis, value.State = int32(e.timeout.Milliseconds()), e.state
	value.StartTimestamp, value.LastUpdateTimestamp = e.startMs, e.updateMs
	for topic, indexes := range byTopic(e.partitions) {
		value.Topics = append(value.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes})
	}
	if e.bumped {
		value.ClientTransactionVersion = bumpingVersion
	}
	if e.predecessor != gate.NoProducer {
		value.PreviousProducerID = e.predecessor.ID
		value.UnknownTags.Set(ownTag, kbin.AppendBool(kbin.AppendInt16(nil, e.predecessor.Epoch), e.timedOut))
	}
	return coord.Record{Key: encodeKey(id), Value: value.AppendTo(make([]byte, 0, encodedSize(e.partitions)))}
}

// encodedSize bounds the size of a value with these partitions, which are sorted.
func encodedSize(partitions []Partition) int {
	const fixedBytes, topicBytes = 80, 8
	size := fixedBytes + 4*len(partitions)
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			size += topicBytes + len(p.Topic)
		}
	}
	return size
}

// Replay skips other types of key, as Kafka does.
func (s *shard) Replay(key, value []byte) error {
	if len(key) < 2 || value != nil && len(value) < 2 {
		return errors.New("its key or value is too short")
	}
	if binary.BigEndian.Uint16(key) != keyType {
		return nil
	}
	var k kmsg.TxnMetadataKey
	if err := k.ReadFrom(key); err != nil {
		return fmt.Errorf("a transaction's key: %w", err)
	}
	if value == nil {
		delete(s.transactions, k.TransactionalID)
		return nil
	}
	e, err := decode(value)
	if err != nil {
		return fmt.Errorf("transactional id %q: %w", k.TransactionalID, err)
	}
	s.transactions[k.TransactionalID] = &transaction{entry: e, shard: s, id: k.TransactionalID}
	return nil
}

func decode(value []byte) (entry, error) {
	if version := binary.BigEndian.Uint16(value); version > valueVersion {
		return entry{}, fmt.Errorf("its value has version %d, which is newer than this version of kbench", version)
	}
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(value); err != nil {
		return entry{}, err
	}
	if v.State < empty || v.State > completeAbort {
		return entry{}, fmt.Errorf("state %d is never stored", v.State)
	}
	e := entry{
		producer: gate.Producer{ID: v.ProducerID, Epoch: v.ProducerEpoch}, predecessor: gate.NoProducer,
		timeout: time.Duration(v.TimeoutMillis) * time.Millisecond, state: v.State,
		bumped: v.ClientTransactionVersion >= bumpingVersion, startMs: v.StartTimestamp, updateMs: v.LastUpdateTimestamp,
	}
	if field := ownField(&v.UnknownTags); len(field.Src) > 0 {
		e.predecessor = gate.Producer{ID: v.PreviousProducerID, Epoch: field.Int16()}
		e.timedOut = field.Bool()
	}
	for _, t := range v.Topics {
		for _, index := range t.Partitions {
			e.partitions = append(e.partitions, Partition{t.Topic, index})
		}
	}
	slices.SortFunc(e.partitions, Partition.compare)
	return e, nil
}

// ownField returns a reader of the field with ownTag, which is empty without one.
func ownField(tags *kmsg.Tags) (field kbin.Reader) {
	tags.Each(func(tag uint32, value []byte) {
		if tag == ownTag {
			field.Src = value
		}
	})
	return field
}

// byTopic yields each run of partitions that have the same topic.
func byTopic(partitions []Partition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for rest := partitions; len(rest) > 0; {
			topic, indexes := rest[0].Topic, []int32(nil)
			for ; len(rest) > 0 && rest[0].Topic == topic; rest = rest[1:] {
				indexes = append(indexes, rest[0].Index)
			}
			if !yield(topic, indexes) {
				return
			}
		}
	}
}
