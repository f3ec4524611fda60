package workload

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/sim/internal/check"
)

// A piece is the work of one transaction.
type piece struct {
	*check.Transaction
	unsent  []*check.Send
	offsets map[client.TopicPartition]client.Position
}

func (r *processorRun) transform(records []client.Record) {
	r.idle = false
	if err := r.producer.Begin(); err != nil {
		r.replaceProducer(err)
		return
	}
	work := &piece{Transaction: r.writer.Begin(), offsets: map[client.TopicPartition]client.Position{}}
	for i := range records {
		rec := &records[i]
		tp := client.TopicPartition{Topic: rec.Topic, Partition: rec.Partition}
		r.reader.Received(check.TopicPartition(tp), rec.Offset, rec.Key, rec.Value, rec.Headers)
		n := rec.Offset
		if r.spec.Keys > 0 {
			n = int64(r.random.IntN(r.spec.Keys))
		}
		key := strconv.AppendInt([]byte{'k'}, n, 10)
		const size = 8
		input := r.reader.Input(check.TopicPartition(tp))
		work.unsent = append(work.unsent, work.NewSend(input, r.spec.To, int32(r.random.IntN(r.partitions)), key, size))
		work.offsets[tp] = rec.Next()
	}
	r.send(work, len(work.unsent)/2)
}

// send sends all but the last so many records, and the rest after some work, so
// that partitions join a transaction at different times.
func (r *processorRun) send(work *piece, keep int) {
	for len(work.unsent) > keep {
		s := work.unsent[0]
		err := r.producer.TrySend(message(s), func(result client.Result) {
			if r.process.Alive() {
				r.stage.report(result)
			}
		})
		if errors.Is(err, client.ErrNoMetadata) || errors.Is(err, client.ErrBufferFull) {
			r.process.After(r.producerConfig.RetryBackoff/4+r.stage.World.Latency(), func() { r.send(work, keep) })
			return
		}
		if err != nil {
			r.abort(work, err)
			return
		}
		r.stage.Checker.Taken(s)
		work.unsent = work.unsent[1:]
	}
	r.process.After(r.random.Between(0, r.spec.Work), func() {
		if keep > 0 {
			r.send(work, 0)
		} else {
			r.conclude(work)
		}
	})
}

var errChangedMind = errors.New("the application changed its mind")

func (r *processorRun) conclude(work *piece) {
	gives := r.spec.AbortEvery > 0 && !r.winding && r.random.OneIn(r.spec.AbortEvery)
	if gives && r.random.OneIn(2) {
		r.abort(work, errChangedMind)
		return
	}
	label := work.LabelOffsets(len(work.offsets))
	for tp, at := range work.offsets {
		at.Metadata = label
		work.offsets[tp] = at
	}
	r.producer.SendOffsets(func() (*kmsg.TxnOffsetCommitRequest, func(bool), error) {
		return r.consumer.TransactionalCommit(work.offsets)
	}, r.then(func(err error) {
		switch {
		case err != nil:
			r.abort(work, err)
		case gives:
			r.abort(work, errChangedMind)
		default:
			work.Committing()
			r.commit(work)
		}
	}))
}

func (r *processorRun) commit(work *piece) {
	r.producer.Commit(r.then(func(err error) {
		failure, _ := errors.AsType[*client.TransactionError](err)
		switch {
		case err == nil:
			work.Ended(true)
			r.await()
		case !failure.MaybeCommitted:
			r.abort(work, err)
		case failure.Fatal:
			work.InDoubt()
			r.replaceProducer(err)
		default:
			work.InDoubt()
			r.commit(work)
		}
	}))
}

func (r *processorRun) abort(work *piece, cause error) {
	r.producerConfig.Logger.Info("aborting", "reason", cause)
	r.producer.Abort(r.then(func(err error) {
		failure, _ := errors.AsType[*client.TransactionError](err)
		switch {
		case err == nil:
			work.Ended(false)
			r.rewind()
		case failure.Fatal:
			work.Ended(false)
			r.replaceProducer(err)
		default:
			r.abort(work, err)
		}
	}))
}
