package workload

import (
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/net/client"
	"github.com/kbench/kbench/sim/internal/check"
	"github.com/kbench/kbench/sim/internal/scenario"
	"github.com/kbench/kbench/sim/internal/world"
)

// takeoverAfter is how long a standby lets a processor be gone or stuck.
const takeoverAfter = 500 * time.Millisecond

// A Processor consumes, transforms and produces, with a transaction for each poll.
type Processor struct {
	stage          *Stage
	spec           scenario.Processor
	producerConfig client.ProducerConfig
	consumerConfig client.ConsumerConfig
	partitions     int // of its output
	pipeline       *check.Pipeline
	random         world.Stream
	primary        *Processor // set on a standby
	seenAt         time.Duration
	winding        bool
	run            *processorRun
}

// A processorRun is what dies with the process.
type processorRun struct {
	*Processor
	process *world.Process
	// Both cores are nil while a standby waits.
	consumer *client.ConsumerCore
	producer *client.ProducerCore
	reader   *check.Reader
	writer   *check.Writer
	idle     bool   // waiting for records
	stopped  func() // set once it has been asked to stop
}

// A piece is the work of one transaction.
type piece struct {
	*check.Transaction
	unsent  []*check.Send
	offsets map[client.TopicPartition]client.Position
}

// NewProcessor returns a processor that writes to the first partitions of its
// output. With a primary it is that one's standby.
func (s *Stage) NewProcessor(spec scenario.Processor, partitions int, primary *Processor) *Processor {
	producer, consumer, err := spec.Configs()
	must(err)
	producer.BootstrapServers, producer.Logger = s.bootstrap(), s.Logger(spec.Name)
	consumer.BootstrapServers, consumer.Logger = s.bootstrap(), s.Logger(spec.Name)
	return &Processor{
		stage: s, spec: spec, producerConfig: producer, consumerConfig: consumer, partitions: partitions, primary: primary,
		pipeline: s.Checker.Pipeline(spec.Group, spec.From), random: s.World.Stream(spec.Name + "/load"),
	}
}

// Start takes up the transactional id and joins the group, or stands by.
func (p *Processor) Start(process *world.Process) {
	r := &processorRun{Processor: p, process: process}
	if p.run, p.seenAt = r, p.stage.World.Now(); p.primary == nil {
		process.After(0, r.open)
	}
	r.watch()
}

// Stop ends the transaction under way and leaves the group.
func (p *Processor) Stop(done func()) {
	r := p.run
	if r.stopped = done; r.consumer == nil {
		done()
	} else if r.idle {
		r.await()
	}
}

// Exited abandons the transaction under way.
func (p *Processor) Exited() {
	if w := p.run.writer; w != nil {
		p.stage.Checker.Died(&w.Producer)
	}
	p.run = nil
}

// Wind ends the voluntary aborts, and retires a standby.
func (p *Processor) Wind() { p.winding = true }

// Unfinished names the work that is left. Once an election has lost part of a
// transaction, there may be some for ever.
func (p *Processor) Unfinished() string {
	switch r := p.run; {
	case r != nil && r.consumer == nil && p.primary != nil:
		return ""
	case r == nil || !r.idle || p.primary != nil:
		return p.spec.Name + " is still at work"
	case !p.stage.Checker.TransactionsIntact():
		return ""
	default:
		return unread(p.spec.Name, r.consumer, r.reader)
	}
}

func (p *Processor) membership() membership {
	m := membership{name: p.spec.Name, group: p.spec.Group, topic: p.spec.From}
	if p.primary != nil {
		m.group = ""
	} else if p.run != nil {
		m.core = p.run.consumer
	}
	return m
}

// watch gives the signs of life that a standby looks for, as a scheduler would,
// which cannot tell a dead process from one that will come back.
func (r *processorRun) watch() {
	now := r.stage.World.Now()
	switch {
	case r.primary == nil && r.idle:
		r.seenAt = now
	case r.primary == nil || r.stopped != nil:
	case r.consumer == nil && !r.winding && now-r.primary.seenAt > takeoverAfter:
		r.open()
	case r.idle && r.winding:
		r.await()
	}
	r.process.After(takeoverAfter/4, r.watch)
}

func (r *processorRun) open() {
	r.join()
	r.takeID()
}

func (r *processorRun) join() {
	r.reader = r.stage.Checker.NewReader(r.spec.Name)
	r.consumer = startConsumer(r.process, r.consumerConfig, r.reader)
	must(r.consumer.Subscribe(r.spec.From))
}

// takeID starts a producer, which fences the last one with its id.
func (r *processorRun) takeID() {
	first := r.spec.Protocol == 1
	r.writer = r.pipeline.NewWriter(r.spec.Name, r.producerConfig.TransactionalID, first)
	newCore := client.NewProducerCore
	if first {
		newCore = client.NewFirstProtocolCore
	}
	var err error
	r.producer, err = newCore(r.stage.traced(r.process, r.writer), r.producerConfig)
	must(err)
	r.producer.InitTransactions(r.then(func(err error) {
		if err != nil {
			r.replaceProducer(err)
			return
		}
		r.writer.Initialized()
		r.rewind()
	}))
}

// then makes a callback that goes on as the application's own next step.
func (r *processorRun) then(next func(error)) func(error) {
	return func(err error) { r.process.After(0, func() { next(err) }) }
}

func (r *processorRun) replaceProducer(cause error) {
	r.producerConfig.Logger.Warn("closing the producer", "error", cause)
	if errors.Is(cause, client.ErrFenced) {
		r.writer.Fenced()
	}
	r.producer.Close()
	if r.primary != nil || r.stopped != nil {
		r.close()
	} else {
		r.process.After(r.producerConfig.RetryBackoff, r.takeID)
	}
}

func (r *processorRun) close() {
	r.producer.Close()
	r.consumer.Shutdown(r.then(func(error) {
		r.consumer.Close()
		if r.consumer, r.producer = nil, nil; r.stopped != nil {
			r.stopped()
		}
	}))
}

func (r *processorRun) rewind() {
	must(r.consumer.Rewind())
	for _, tp := range r.consumer.Assignment() {
		r.reader.Moved(check.TopicPartition(tp))
	}
	r.await()
}

func (r *processorRun) await() {
	r.seenAt = r.stage.World.Now()
	if r.idle = r.stopped == nil && (r.primary == nil || !r.winding); r.idle {
		r.consumer.OnReady(func() { r.process.After(0, r.poll) })
	} else {
		r.close()
	}
}

func (r *processorRun) poll() {
	if !r.idle {
		return
	}
	records, err := r.consumer.TryPoll()
	switch {
	case fencedMember(err):
		r.consumer.Close()
		r.join()
		r.await()
	case err != nil:
		r.consumerConfig.Logger.Warn("poll failed", "error", err)
		r.process.After(r.consumerConfig.RetryBackoff, r.poll)
	case len(records) == 0:
		r.await()
	default:
		r.transform(records)
	}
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
