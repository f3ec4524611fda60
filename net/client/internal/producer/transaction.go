package producer

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client/internal/link"
)

// Why a transactional call was refused, or a record given up.
var (
	ErrFenced        = errors.New("a newer producer has the transactional id, or the transaction timed out")
	ErrAborted       = errors.New("the transaction is being aborted")
	ErrNoTransaction = errors.New("no transaction is open")

	errNotTransactional = errors.New("transactional.id is not set")
)

// A TransactionError says why a transaction cannot be committed, and what is left
// to do. With neither flag set, that is to abort it and begin another.
type TransactionError struct {
	Cause error
	// Fatal means that the producer can only be closed.
	Fatal bool
	// MaybeCommitted means that the outcome of a commit is unknown. Unless the
	// error is also Fatal, the producer is still asking, and committing again
	// waits for the answer.
	MaybeCommitted bool
}

func (e *TransactionError) Error() string {
	switch {
	case e.MaybeCommitted:
		return e.Cause.Error() + " (the transaction may have been committed)"
	case e.Fatal:
		return e.Cause.Error() + " (the producer must be closed)"
	}
	return e.Cause.Error() + " (the transaction must be aborted)"
}

func (e *TransactionError) Unwrap() error { return e.Cause }

type phase int8

const (
	running    phase = iota
	committing       // waiting for its records, and then for the coordinator
	aborting
	committed
	aborted
)

// A transaction is the open one, or else the latest.
type transaction struct {
	phase phase
	// failure is why it can only be aborted.
	failure error
	// announced is set from the first request that may have opened it at the
	// coordinator, until the coordinator has ended it.
	announced bool
	// inDoubt is set while a request to commit it may have taken effect.
	inDoubt bool
	offsets []*offsetCommit // not yet acknowledged, oldest first
	// consumers wait to hear what became of their offsets.
	consumers []func(committed bool)
	// enrolled holds the partitions that the coordinator knows of, in the first
	// protocol.
	enrolled []*partition
}

// transact runs one of the application's calls on the latest transaction. Unless
// start refuses, done then gets the first outcome that the Steps bring about, or
// what late makes of the time running out.
func (p *Producer) transact(start func(*transaction) error, outcome func(*transaction) (over bool, err error),
	late func(*transaction, error) error, done func(error)) {
	c := p.cluster
	c.Lock()
	defer c.Unlock()
	finish := func(err error) { c.Notify(func() { done(err) }) }
	if p.session == nil {
		finish(errNotTransactional)
		return
	}
	c.Tick()
	s, t := p.session, p.session.latest
	if err := start(t); err != nil {
		c.Step()
		finish(err)
		return
	}
	c.Start(p.MaxBlock, func() bool {
		over, err := outcome(t)
		if !over && s.fatal != nil {
			over, err = true, s.obstacle(t)
		}
		if over {
			finish(err)
		}
		return over
	}, func(err error) {
		if c.Closed() {
			s.die(link.ErrClosed)
			finish(s.obstacle(t))
		} else {
			finish(late(t, link.Because(err, s.coordinator.Err)))
		}
	})
}

// InitTransactions calls done once the producer holds its transactional id, and
// what an earlier holder left open has been ended.
func (p *Producer) InitTransactions(done func(error)) {
	p.Abort(func(err error) {
		if failure := (*TransactionError)(nil); errors.As(err, &failure) {
			err = fmt.Errorf("taking up transactional.id %q: %w", p.TransactionalID, failure.Cause)
		}
		done(err)
	})
}

// Begin opens a transaction. The coordinator hears of it with its first record.
func (p *Producer) Begin() error {
	p.cluster.Lock()
	defer p.cluster.Unlock()
	switch s := p.session; {
	case s == nil:
		return errNotTransactional
	case s.fatal != nil:
		return &TransactionError{Cause: s.fatal, Fatal: true}
	case s.latest.phase < committed:
		return errors.New("the last transaction has not ended")
	default:
		s.latest = &transaction{}
		return nil
	}
}

// An OffsetSource makes the request that commits a consumer's offsets. decided
// hears the transaction's outcome, if that becomes known.
type OffsetSource func() (req *kmsg.TxnOffsetCommitRequest, decided func(committed bool), err error)

// SendOffsets makes a group's offsets part of the transaction. If that fails, so
// does the transaction, since its records would be made a second time.
func (p *Producer) SendOffsets(source OffsetSource, done func(error)) {
	req, decided, refusal := source()
	commit := &offsetCommit{request: req}
	spoil := func(t *transaction, err error) error {
		if t == p.session.latest && !commit.acknowledged {
			p.session.spoil(fmt.Errorf("sending offsets: %w", err))
		}
		return p.session.obstacle(t)
	}
	p.transact(func(t *transaction) error {
		switch err := p.session.obstacle(t); {
		case err != nil && refusal != nil:
			return err
		case err != nil:
			p.cluster.Notify(func() { decided(false) })
			return err
		case refusal != nil:
			return spoil(t, refusal)
		case len(req.Topics) == 0:
			commit.acknowledged = true
		default:
			t.offsets = append(t.offsets, commit)
		}
		t.consumers = append(t.consumers, decided)
		return nil
	}, func(t *transaction) (bool, error) {
		if !commit.acknowledged && t.failure != nil {
			return true, p.session.obstacle(t)
		}
		return commit.acknowledged, nil
	}, spoil, done)
}

// Commit sends what lingers and commits the transaction. Called again, it gives
// the outcome of the same commit.
func (p *Producer) Commit(done func(error)) {
	p.transact(func(t *transaction) error {
		if t.phase == committing || t.phase == committed {
			return nil
		}
		if err := p.session.obstacle(t); err != nil {
			return err
		}
		t.phase = committing
		// With no batch open, a later send has to ask whether it may.
		for _, part := range p.active {
			if part.open != nil {
				p.seal(part.open)
			}
		}
		return nil
	}, func(t *transaction) (bool, error) {
		if t.failure != nil {
			return true, &TransactionError{Cause: t.failure, Fatal: p.session.fatal != nil}
		}
		return t.phase == committed, nil
	}, func(_ *transaction, err error) error {
		return &TransactionError{Cause: fmt.Errorf("committing: %w", err), MaybeCommitted: true}
	}, done)
}

// Abort gives up the records that have not left, and aborts the transaction.
// Called again, it gives the outcome of the same abort.
func (p *Producer) Abort(done func(error)) {
	p.transact(func(t *transaction) error {
		switch s := p.session; {
		case t.phase == committed:
			return ErrNoTransaction
		case s.fatal != nil:
			return s.obstacle(t)
		case t.inDoubt:
			return &TransactionError{Cause: errors.New("it is too late to abort"), MaybeCommitted: true}
		case t.phase < aborting:
			t.phase = aborting
			if t.failure == nil {
				t.failure = ErrAborted
			}
		}
		return nil
	}, func(t *transaction) (bool, error) {
		return t.phase == aborted, nil
	}, func(_ *transaction, err error) error {
		return &TransactionError{Cause: fmt.Errorf("aborting: %w", err)}
	}, done)
}

// obstacle returns why nothing can be added to t, if that is so.
func (s *session) obstacle(t *transaction) error {
	switch {
	case s.fatal != nil:
		return &TransactionError{Cause: s.fatal, Fatal: true, MaybeCommitted: t.inDoubt}
	case t.failure != nil && t.phase != aborted:
		return &TransactionError{Cause: t.failure}
	case t.phase != running:
		return ErrNoTransaction
	}
	return nil
}
