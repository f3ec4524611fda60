package producer

import (
	"slices"

	"github.com/kbench/kbench/engine/record"
)

const (
	// maxCompressors bounds the jobs that run at once. More would only delay the
	// oldest batch, which the others wait for.
	maxCompressors = 4
	// A job takes batches until it has this many bytes, so that small ones share
	// its goroutine and the Step that follows it.
	compressorBytes = 64 << 10
)

// A compressor is a background job. While it runs, it owns its batches' builders.
type compressor struct {
	producer *Producer
	busy     bool
	batches  []*batch
	outputs  []compressed
	// Bound once, since a method value would be allocated for each use.
	run, done func()
}

type compressed struct {
	bytes record.Batch
	err   error
}

func (p *Producer) startCompressors() {
	for i := 0; i < maxCompressors && len(p.toCompress) > 0; i++ {
		job := &p.compressors[i]
		if job.busy {
			continue
		}
		if job.producer == nil {
			job.producer, job.run, job.done = p, job.compress, job.finish
		}
		n := 0
		for size := 0; n < len(p.toCompress) && size < compressorBytes; n++ {
			size += p.toCompress[n].rawBytes
		}
		job.busy, job.batches = true, append(job.batches[:0], p.toCompress[:n]...)
		p.toCompress = slices.Delete(p.toCompress, 0, n)
		p.Link.Env.Background(job.run, job.done)
	}
}

func (job *compressor) compress() {
	job.outputs = job.outputs[:0]
	for _, b := range job.batches {
		bytes, err := b.builder.Finish(job.producer.Codec, record.NoProducer)
		job.outputs = append(job.outputs, compressed{bytes, err})
	}
}

func (job *compressor) finish() {
	p := job.producer
	p.cluster.Enter()
	defer p.cluster.Leave()
	for i, b := range job.batches {
		switch output := job.outputs[i]; {
		case b.state == settled:
		case output.err != nil:
			p.fail(b, output.err)
		default:
			b.bytes, b.state = output.bytes, ready
		}
		b.Release()
	}
	job.busy = false
}
