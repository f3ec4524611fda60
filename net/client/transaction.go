package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client/internal/producer"
)

// A TransactionError is a Cause why a transaction cannot go on, and two flags
// that say what to do. With Fatal, close the producer. With MaybeCommitted alone,
// call Commit again to learn the outcome. With neither, call Abort.
type TransactionError = producer.TransactionError

// The errors of transactions, for errors.Is.
var (
	// ErrFenced means that another producer has taken the TransactionalID, or that
	// the coordinator has aborted a transaction that outlived TransactionTimeout.
	ErrFenced = producer.ErrFenced
	// ErrAborted is the fate of the records that had not left when their
	// transaction failed or was aborted.
	ErrAborted = producer.ErrAborted
	// ErrNoTransaction means a call that belongs between Begin and the end.
	ErrNoTransaction = producer.ErrNoTransaction
)

// Begin opens a transaction, which takes in every Send until Commit or Abort. A
// producer with a TransactionalID sends only in transactions, one at a time.
func (p *Producer) Begin() error { return p.core.Begin() }

// SendOffsets commits offsets of c's group if and when the transaction commits.
// Nil offsets are the positions after all that Poll has returned. If c has lost
// its partitions, or anything else goes wrong, the transaction can only be aborted.
//
// Partitions change hands inside Poll, so a transaction that spans several polls
// must be ended in OnRevoked, and aborted in OnLost.
func (p *Producer) SendOffsets(ctx context.Context, c *Consumer, offsets map[TopicPartition]Position) error {
	source := func() (*kmsg.TxnOffsetCommitRequest, func(bool), error) { return c.core.TransactionalCommit(offsets) }
	return awaitTransaction(ctx, "sending offsets", false, func(done func(error)) { p.core.SendOffsets(source, done) })
}

// Commit flushes and commits the transaction, which fails if any of its records
// did. When MaxBlock or ctx runs out, the commit goes on, and the error is a
// TransactionError with MaybeCommitted.
func (p *Producer) Commit(ctx context.Context) error {
	return awaitTransaction(ctx, "committing", true, p.core.Commit)
}

// Abort ends the transaction so that no read_committed consumer sees its records,
// and its offsets are not committed. It may be repeated if it runs out of time.
// After a successful Commit it returns ErrNoTransaction, so it can be deferred.
func (p *Producer) Abort(ctx context.Context) error {
	return awaitTransaction(ctx, "aborting", false, p.core.Abort)
}

func awaitTransaction(ctx context.Context, doing string, commits bool, start func(done func(error))) error {
	err := awaitError(ctx, start)
	if err != nil && errors.Is(err, ctx.Err()) {
		return &TransactionError{Cause: fmt.Errorf("%s: %w", doing, err), MaybeCommitted: commits}
	}
	return err
}

// Rewind moves every assigned partition back to what was last committed, or else
// to where reading began, so that what a failed transaction consumed is polled
// again. If that transaction may have been committed, the consumer joins its
// group anew and goes on from the group's offsets once they are decided.
func (c *Consumer) Rewind() error { return c.core.Rewind() }
