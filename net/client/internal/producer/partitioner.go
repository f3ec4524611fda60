package producer

import (
	"encoding/binary"
	"fmt"
)

// AnyPartition leaves the choice to the producer, which fills a batch for one
// partition and then moves to the next that has a leader.
const AnyPartition = -1

// A Partitioner chooses the partition of each message that names none.
type Partitioner interface {
	// Partition returns a number below r.Partitions, or AnyPartition. It runs
	// with the producer's lock held, and keeps none of r's slices.
	Partition(r Route) int32
}

// A Route is what a Partitioner has to go on.
type Route struct {
	Topic      string
	Key, Value []byte
	Partitions int32
	// Available lists the partitions that have a leader. It may be empty.
	Available []int32
	// Sent counts the producer's earlier messages to this topic.
	Sent uint64
	// Random is drawn anew for each message.
	Random uint64
}

func (r *Route) pick(n uint64) int32 {
	if len(r.Available) == 0 {
		return int32(n % uint64(r.Partitions))
	}
	return r.Available[n%uint64(len(r.Available))]
}

// RoundRobin takes the partitions in turn, whatever the key.
type RoundRobin struct{}

// Partition implements Partitioner.
func (RoundRobin) Partition(r Route) int32 { return r.pick(r.Sent) }

// Random takes a partition at random, whatever the key.
type Random struct{}

// Partition implements Partitioner.
func (Random) Partition(r Route) int32 { return r.pick(r.Random) }

// Sticky fills one batch after another, whatever the key.
type Sticky struct{}

// Partition implements Partitioner.
func (Sticky) Partition(Route) int32 { return AnyPartition }

// choose returns the message's partition or AnyPartition.
func (p *Producer) choose(t *topic, m *Message) (int32, error) {
	count := int32(len(t.meta.Partitions))
	switch {
	case m.HasPartition:
		if m.Partition < 0 {
			return 0, fmt.Errorf("topic %q has no partition %d", m.Topic, m.Partition)
		}
		return m.Partition, nil
	case p.Partitioner != nil:
		chosen := p.Partitioner.Partition(Route{
			Topic: m.Topic, Key: m.Key, Value: m.Value,
			Partitions: count, Available: t.meta.Available, Sent: t.sent, Random: p.random.Uint64(),
		})
		if chosen < AnyPartition || chosen >= count {
			return 0, fmt.Errorf("the partitioner chose partition %d of topic %q, which has %d", chosen, m.Topic, count)
		}
		return chosen, nil
	case m.Key != nil:
		return KeyPartition(m.Key, count), nil
	}
	return AnyPartition, nil
}

// KeyPartition returns the partition that Kafka's Java client gives to a key.
func KeyPartition(key []byte, partitions int32) int32 {
	return int32(murmur2(key)&0x7fffffff) % partitions
}

// murmur2 is the 32-bit MurmurHash2 with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint32(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
