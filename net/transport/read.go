package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/kbench/kbench/internal/env"
)

const (
	lengthBytes = 4
	// maxFramesPerDelivery bounds the replies that one read can cause before
	// back-pressure has a say.
	maxFramesPerDelivery = 64
	// A read stops at the end of a frame of largeFrameBytes or more, so that the
	// next one starts a buffer and is never moved.
	largeFrameBytes = 128 << 10
	// Up to trustedClass, an accepted connection gets the buffer that its frame
	// claims to need. Beyond it, buffers grow only as the bytes arrive.
	trustedClass = 2
)

// A reader turns a connection's bytes into frames.
type reader struct {
	conn     *conn
	maxFrame int
	buf      *buffer // nil while the connection is idle
	filled   int     // buf.bytes[:filled] is the start of the next frame
	class    int     // the class that the latest frame needed
	frames   [][]byte
	held     int64 // bytes charged to the budget for unfinished frames
}

// serve reads until the connection ends.
func (c *conn) serve(h env.Handler) {
	r := reader{conn: c, maxFrame: maxDialledFrameBytes}
	if c.accepted {
		r.maxFrame = c.env.opts.MaxFrameBytes
	}
	for c.ctx.Err() == nil {
		n, err := c.socket.read(&r)
		if err == nil {
			r.filled += n
			err = r.deliver(h)
		}
		if errors.Is(err, io.EOF) && r.filled > 0 {
			err = fmt.Errorf("the connection ended inside a frame: %w", io.ErrUnexpectedEOF)
		}
		if err != nil {
			c.fail(err)
		}
	}
	r.filled = 0
	r.rest()
	r.hold(0)
	c.mu.Lock()
	err := c.err
	c.mu.Unlock()
	h.OnClose(err)
}

// space returns where the next read goes.
func (r *reader) space() []byte {
	if r.buf == nil {
		r.buf = newBuffer(r.class)
	}
	end := len(r.buf.bytes)
	if r.filled >= lengthBytes {
		if size := frameSize(r.buf.bytes); size >= largeFrameBytes {
			end = min(end, lengthBytes+size+lengthBytes)
		}
	}
	return r.buf.bytes[r.filled:end]
}

// rest gives up the buffer if it is empty, so that idle connections hold none.
func (r *reader) rest() {
	if r.buf != nil && r.filled == 0 {
		r.buf.Release()
		r.buf = nil
	}
}

func frameSize(data []byte) int { return int(int32(binary.BigEndian.Uint32(data))) }

// deliver hands over the complete frames and keeps the rest.
func (r *reader) deliver(h env.Handler) error {
	data, missing := r.buf.bytes[:r.filled], 0
	var err error
	for len(data) >= lengthBytes {
		size := frameSize(data)
		if size < 0 || size > r.maxFrame {
			err = fmt.Errorf("%w: its length is %d bytes and the limit is %d", env.ErrBadFrame, uint32(size), r.maxFrame)
			break
		}
		end := lengthBytes + size
		if end > len(data) {
			missing = end - len(data)
			break
		}
		r.class = min(classFor(end), trustedClass)
		r.frames, data = append(r.frames, data[lengthBytes:end:end]), data[end:]
		if len(r.frames) == maxFramesPerDelivery {
			r.flush(h)
		}
	}
	r.flush(h)
	if err == nil {
		r.keep(data, missing)
	}
	return err
}

func (r *reader) flush(h env.Handler) {
	if len(r.frames) == 0 {
		return
	}
	r.hold(0)
	if r.conn.awaitTurn() {
		r.conn.active.Store(true)
		h.OnFrames(r.frames, r.buf)
	}
	clear(r.frames)
	r.frames = r.frames[:0]
}

// keep moves the start of the next frame to the front of a buffer that nobody
// else uses and that has room for more of it.
func (r *reader) keep(start []byte, missing int) {
	class := classFor(len(start) + missing + lengthBytes)
	if r.conn.accepted {
		class = min(class, max(trustedClass, classFor(len(start)+1)))
	}
	if len(start) > 0 {
		r.hold(int64(classBytes(max(class, r.buf.class))))
	}
	switch old := r.buf; {
	case class > old.class || old.refs.Load() > 1:
		r.buf = newBuffer(max(class, r.class))
		copy(r.buf.bytes, start)
		old.Release()
	case len(start) < r.filled:
		copy(old.bytes, start)
	}
	r.filled = len(start)
}

// hold sets what an accepted connection is charged for its unfinished frame.
func (r *reader) hold(bytes int64) {
	if r.conn.accepted && bytes != r.held {
		r.held = bytes
		r.conn.env.unfinished.set(r.conn, bytes)
	}
}
