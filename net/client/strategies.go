package client

import (
	"github.com/kbench/kbench/net/client/internal/assign"
	"github.com/kbench/kbench/net/client/internal/producer"
)

type (
	// A Partitioner has Partition(Route) int32, which chooses where a message goes
	// or returns AnyPartition. One producer's calls never overlap. It must not
	// call the producer, and may be asked again about a message that had to wait.
	Partitioner = producer.Partitioner
	// A Route gives a Partitioner the message's Topic, Key and Value, the number
	// of Partitions, those Available, how many messages were Sent to the topic
	// before, and a Random number.
	Route = producer.Route
)

// AnyPartition leaves the choice to the producer, which fills a batch for one
// partition and then moves to the next that has a leader.
const AnyPartition = producer.AnyPartition

// KeyPartition returns the partition that a key gets by default, here and in the
// Java client.
func KeyPartition(key []byte, partitions int32) int32 { return producer.KeyPartition(key, partitions) }

// RoundRobinPartitioner takes the partitions in turn, whatever the key.
func RoundRobinPartitioner() Partitioner { return producer.RoundRobin{} }

// RandomPartitioner takes a partition at random, whatever the key.
func RandomPartitioner() Partitioner { return producer.Random{} }

// StickyPartitioner fills one batch after another, whatever the key.
func StickyPartitioner() Partitioner { return producer.Sticky{} }

type (
	// An Assignor has Name() string, which the group's members agree on, and
	// Assign(Group) map[string][]TopicPartition, which the leader runs to get each
	// member's partitions by its ID. It must not call the consumer.
	Assignor = assign.Assignor
	// A Group gives an Assignor the Members, in a stable order, and the number of
	// Partitions of each topic.
	Group = assign.Group
	// A Member has an ID, an InstanceID if it is static, and its sorted Topics.
	Member = assign.Member
)

// RangeAssignor gives each subscriber of a topic one run of its partitions.
func RangeAssignor() Assignor { return assign.Range{} }

// RoundRobinAssignor deals the partitions of all topics to the members in turn.
func RoundRobinAssignor() Assignor { return assign.RoundRobin{} }
