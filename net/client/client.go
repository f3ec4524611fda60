// Package client is a producer and a consumer for kbench, Apache Kafka and
// other brokers that speak its protocol.
//
// Settings have the meanings and the defaults of Kafka's Java client, and can be
// read from its properties. Neither side allocates for a record: a Producer
// copies it straight into a batch, and a Consumer returns views of the bytes
// that came off the socket.
//
// With the default settings, each record that Send accepts is either
// acknowledged, and then in the log exactly once and in order, or reported as
// failed. A consumer that commits after it has dealt with a poll sees each
// record at least once.
package client

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/net/client/internal/consumer"
	"github.com/kbench/kbench/net/client/internal/link"
	"github.com/kbench/kbench/net/client/internal/producer"
)

// A Header is a Key string and a Value []byte attached to a record.
type Header = record.Header

// A TopicPartition is a Topic string and a Partition int32.
type TopicPartition = link.TopicPartition

// The client's own errors, for errors.Is. A broker's error code is one of the
// values of github.com/twmb/franz-go/pkg/kerr.
var (
	// ErrClosed follows Close.
	ErrClosed = link.ErrClosed
	// ErrTimeout means that a call and its retries ran out of time.
	ErrTimeout = link.ErrTimeout
	// ErrNoMetadata means that the topic or partition did not appear in time.
	ErrNoMetadata = producer.ErrNoMetadata
	// ErrBufferFull means that no room was freed in time.
	ErrBufferFull = producer.ErrBufferFull
	// ErrRecordTooLarge means a record over max.request.size or buffer.memory.
	ErrRecordTooLarge = producer.ErrRecordTooLarge
	// ErrDeliveryTimeout means that a record was not acknowledged in time.
	ErrDeliveryTimeout = producer.ErrDeliveryTimeout
	// ErrNoOffset means that there is nowhere to read from under ResetNone.
	ErrNoOffset = consumer.ErrNoOffset
	// ErrNotAssigned means a partition that is not, or no longer, the consumer's.
	ErrNotAssigned = consumer.ErrNotAssigned
	// ErrNoGroup means a call that needs a GroupID.
	ErrNoGroup = consumer.ErrNoGroup
)

var errorNames = []struct {
	err  error
	name string
}{
	{ErrClosed, "CLOSED"},
	{ErrAuthentication, "AUTHENTICATION_FAILED"},
	{ErrFenced, "PRODUCER_FENCED"},
	{ErrAborted, "TRANSACTION_ABORTED"},
	{ErrNoTransaction, "NO_TRANSACTION"},
	{ErrDeliveryTimeout, "DELIVERY_TIMEOUT"},
	{ErrBufferFull, "BUFFER_FULL"},
	{ErrNoMetadata, "NO_METADATA"},
	{ErrRecordTooLarge, "RECORD_TOO_LARGE"},
	{ErrNoOffset, "NO_OFFSET"},
	{ErrNotAssigned, "NOT_ASSIGNED"},
	{ErrNoGroup, "NO_GROUP"},
	{ErrTimeout, "TIMEOUT"},
	{record.ErrCorrupt, "CORRUPT_MESSAGE"},
	{context.Canceled, "CANCELED"},
	{context.DeadlineExceeded, "TIMEOUT"},
}

// ErrorName returns a short label by which to count errors: the name of a
// broker's code, such as NOT_ENOUGH_REPLICAS, or one like it for the client's own.
func ErrorName(err error) string {
	var code *kerr.Error
	var truncation *TruncationError
	for _, known := range errorNames {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	switch {
	case err == nil:
		return "NONE"
	case errors.As(err, &code):
		return code.Message
	case errors.As(err, &truncation):
		return "LOG_TRUNCATION"
	case link.Transient(err):
		return "NETWORK_EXCEPTION"
	}
	return "OTHER"
}

// await turns a core's callback into a return value.
func await[T any](ctx context.Context, start func(done func(T, error))) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	arrived := make(chan outcome, 1)
	start(func(value T, err error) { arrived <- outcome{value, err} })
	select {
	case o := <-arrived:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

func awaitError(ctx context.Context, start func(done func(error))) error {
	_, err := await(ctx, func(done func(struct{}, error)) {
		start(func(err error) { done(struct{}{}, err) })
	})
	return err
}

func awaitSignal(ctx context.Context, start func(done func())) error {
	return awaitError(ctx, func(done func(error)) { start(func() { done(nil) }) })
}
