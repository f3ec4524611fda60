// Package console turns lines into records and records into lines, as Kafka's
// console producer and consumer do.
package console

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/cmd/kbench/internal/connect"
)

// A Producer sends each line of its input as a record.
type Producer struct {
	Client *connect.Client
	Topic  string
	Parser *Parser
	Sync   bool      // wait for each record before reading the next
	Prompt io.Writer // nil unless someone is typing
}

// Run sends until the input ends, ctx is done or a line fails, and returns once
// all that it sent is acknowledged or has failed.
func (p Producer) Run(ctx context.Context, in io.Reader) error {
	if _, err := p.Client.AwaitTopic(ctx, p.Topic); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		mu           sync.Mutex
		sent, failed int
		firstFailure error
	)
	readErr := p.eachLine(ctx, in, func(number int, line []byte) error {
		r, err := p.Parser.Parse(line)
		if err != nil {
			return cli.Usagef("line %d: %w; the lines before it were sent", number, err)
		}
		r.Topic = p.Topic
		sent++
		p.Client.Send(r, func(_ *kgo.Record, err error) {
			if err == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if failed++; failed == 1 {
				firstFailure = fmt.Errorf("line %d: %w", number, err)
				stop()
			}
		})
		if p.Sync {
			p.Client.Drain()
		}
		return nil
	})
	p.Client.Drain()
	if failed > 0 {
		return fmt.Errorf("%d of the first %d records failed, the first on %w", failed, sent, firstFailure)
	}
	return readErr
}

var byteOrderMark = []byte("\uFEFF")

func (p Producer) eachLine(ctx context.Context, in io.Reader, visit func(number int, line []byte) error) error {
	limit := int(p.Client.OptValue(kgo.ProducerBatchMaxBytes).(int32))
	lines := bufio.NewScanner(interruptible(ctx, in))
	lines.Buffer(make([]byte, min(limit, 64<<10)), limit)
	for number := 1; ; number++ {
		if p.Prompt != nil {
			fmt.Fprint(p.Prompt, ">")
		}
		// After an interrupt the scanner would hand over half a line as a last one.
		if !lines.Scan() || ctx.Err() != nil {
			if errors.Is(lines.Err(), bufio.ErrTooLong) {
				return cli.Usagef("line %d is longer than max.request.size, %d bytes; the lines before it were sent", number, limit)
			}
			return lines.Err()
		}
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, byteOrderMark)
		}
		if err := visit(number, bytes.Clone(line)); err != nil {
			return err
		}
	}
}

// interruptible returns a reader that ends when ctx does. A read of standard
// input cannot be cancelled, so a goroutine is left in it until the process ends.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(nil) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}
