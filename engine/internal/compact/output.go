package compact

import (
	"github.com/kbench/kbench/engine/internal/producers"
	"github.com/kbench/kbench/engine/internal/segment"
	"github.com/kbench/kbench/engine/record"
)

// An output writes the batches that are kept. It merges inputs while they are
// sure to fit in one segment, and so each output begins where an input did.
type output struct {
	pass    *Pass
	result  *Result
	current *segment.Segment
	input   *segment.View
	buffer  []byte
}

// begin announces the input whose batches come next.
func (o *output) begin(input *segment.View) error {
	if err := o.flush(); err != nil {
		return err
	}
	o.input = input
	if s := o.current; s != nil {
		if s.Size == 0 || s.Size+input.Size <= o.pass.SegmentBytes && input.End-s.Base <= segment.MaxSpan {
			return nil
		}
		if err := o.finish(); err != nil {
			return err
		}
	}
	o.current = o.pass.NewSegment(input.Base)
	o.result.Segments = append(o.result.Segments, o.current)
	return nil
}

func (o *output) add(b record.Batch) error {
	if o.buffer = append(o.buffer, b...); len(o.buffer) < int(segment.Batches) {
		return nil
	}
	return o.flush()
}

func (o *output) addAborted(t producers.Transaction) { o.current.AddAborted(t) }

func (o *output) flush() error {
	if len(o.buffer) == 0 {
		return nil
	}
	s := o.current
	first := s.Size == 0
	if err := s.Write([][]byte{o.buffer}); err != nil {
		return err
	}
	for rest := o.buffer; len(rest) > 0; rest = rest[record.Batch(rest).Size():] {
		s.Track(rest, o.input.LastAppendMs, o.pass.IndexIntervalBytes)
	}
	if first {
		s.FirstAppendMs = o.input.FirstAppendMs
	}
	o.buffer = o.buffer[:0]
	return nil
}

// finish makes the current segment and its indexes durable.
func (o *output) finish() error {
	if err := o.flush(); err != nil {
		return err
	}
	s := o.current
	s.Seal()
	s.Rest()
	if s.Size == 0 {
		return nil
	}
	for _, flush := range s.SyncIndexes(nil) {
		if err := flush.Run(); err != nil {
			return err
		}
		flush.Done()
	}
	return s.Sync()
}
