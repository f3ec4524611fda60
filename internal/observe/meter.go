package observe

import "time"

// A Meter counts a node's requests. It is called from many goroutines, with a
// connection's lock held, so it must be quick and must not call back.
type Meter interface {
	// Answered reports a request whose reply is ready to leave: its API key, how
	// long it took, and the bytes of the request and of the reply.
	Answered(key int16, elapsed time.Duration, requestBytes, replyBytes int64)
	// ProduceRefused reports one partition of a Produce that failed, with the
	// name of its Kafka error.
	ProduceRefused(reason string)
	// AuthenticationFailed reports a SASL exchange that ended in a refusal.
	AuthenticationFailed()
}
