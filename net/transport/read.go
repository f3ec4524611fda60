package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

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
	trustedClass = usualClass + 2
)

// A reader turns a connection's bytes into frames.
type reader struct {
	conn     *conn
	accepted bool
	buf      *buffer // nil while the connection is idle
	filled   int     // buf.bytes[:filled] is the start of the next frame
	class    int     // the class that the latest frame wanted
	frames   [][]byte
	held     int64 // bytes charged to the budget for unfinished frames
	timed    bool  // the unfinished frame has a deadline
}

// serve reads until the connection ends.
func (c *conn) serve(h env.Handler) {
	r := reader{conn: c, accepted: c.listener != nil}
	for c.ctx.Err() == nil {
		n, err := c.stream.read(&r)
		if err == nil {
			r.filled += n
			err = r.deliver(h)
		}
		if err != nil {
			c.fail(r.explain(err))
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

func (r *reader) explain(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && r.timed:
		return fmt.Errorf("%w: a request stayed unfinished for %v (socket.request.timeout.ms)", env.ErrLimit, r.conn.env.opts.FrameTimeout)
	case !errors.Is(err, io.EOF) || r.filled == 0:
		return err
	case looksLikeTLS(r.buf.bytes[:r.filled]):
		return errUnexpectedTLS
	}
	return fmt.Errorf("the connection ended inside a frame: %w", io.ErrUnexpectedEOF)
}

var errUnexpectedTLS = fmt.Errorf("%w: the other side speaks TLS and this side plaintext: check the client's security.protocol", env.ErrBadFrame)

// looksLikeTLS recognises the header of an alert or a handshake record.
func looksLikeTLS(data []byte) bool {
	return len(data) >= 2 && (data[0] == 21 || data[0] == 22) && data[1] == 3
}

func (r *reader) badLength(data []byte) error {
	if looksLikeTLS(data) {
		return errUnexpectedTLS
	}
	when := ""
	if !r.conn.admitted.Load() {
		when = " before authentication"
	}
	return fmt.Errorf("%w: its length is %d bytes and the limit%s is %d", env.ErrBadFrame, uint32(frameSize(data)), when, r.limit())
}

// limit returns the size of the largest frame that may come next.
func (r *reader) limit() int {
	switch {
	case !r.accepted:
		return maxDialledFrameBytes
	case r.conn.admitted.Load():
		return r.conn.env.opts.MaxFrameBytes
	}
	return min(r.conn.listener.LoginFrameBytes, r.conn.env.opts.MaxFrameBytes)
}

// fitting returns the class for a new buffer, given the least that will do.
func (r *reader) fitting(least int) int {
	if !r.conn.admitted.Load() || r.isScarce() {
		return least
	}
	return max(least, r.class, usualClass)
}

func (r *reader) isScarce() bool { return r.accepted && r.conn.env.unfinished.scarce.Load() }

// setTimed starts or stops the clock on an unfinished frame.
func (r *reader) setTimed(timed bool) {
	timeout := r.conn.env.opts.FrameTimeout
	if timed == r.timed || !r.accepted || timeout <= 0 {
		return
	}
	var deadline time.Time
	if r.timed = timed; timed {
		deadline = time.Now().Add(timeout)
	}
	_ = r.conn.tcp.SetReadDeadline(deadline) // fails only when closed
}

// space returns where the next read goes.
func (r *reader) space() []byte {
	if r.buf == nil {
		r.buf = newBuffer(r.fitting(loginClass))
	}
	end := len(r.buf.bytes)
	if r.filled >= lengthBytes {
		if size := frameSize(r.buf.bytes); size >= largeFrameBytes || r.buf.class > loginClass && r.isScarce() {
			end = min(end, lengthBytes+size+lengthBytes)
		}
	}
	return r.buf.bytes[r.filled:end]
}

func (r *reader) missing() int {
	if r.filled < lengthBytes {
		return 0
	}
	return lengthBytes + frameSize(r.buf.bytes) - r.filled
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
		if size < 0 || size > r.limit() {
			r.flush(h) // the frames before it may complete a login, and so raise the limit
			if size < 0 || size > r.limit() {
				err = r.badLength(data)
				break
			}
		}
		end := lengthBytes + size
		if end > len(data) {
			missing = end - len(data)
			break
		}
		r.class = min(classFor(r.wanted(end)), trustedClass)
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

// wanted returns the size of buffer to use after a frame of so many bytes. A read
// that filled its buffer left requests behind, which could have shared the writes
// of these.
func (r *reader) wanted(frameBytes int) int {
	if r.accepted && r.conn.env.unfinished.halfUsed.Load() {
		return frameBytes
	}
	return r.filled + 1
}

func (r *reader) flush(h env.Handler) {
	if len(r.frames) == 0 {
		return
	}
	r.hold(0)
	r.setTimed(false)
	if r.conn.awaitTurn(len(r.buf.bytes)) {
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
	if r.accepted {
		class = min(class, max(trustedClass, classFor(len(start)+1)))
	}
	class = r.fitting(class)
	if len(start) > 0 {
		if largest := max(class, r.buf.class); largest > loginClass {
			start = r.reserve(start, int64(classBytes(largest)))
		}
		r.setTimed(true)
	}
	switch old := r.buf; {
	case class > old.class || old.refs.Load() > 1:
		r.buf = newBuffer(class)
		copy(r.buf.bytes, start)
		old.Release()
	case len(start) < r.filled:
		copy(old.bytes, start)
	}
	if r.filled = len(start); r.isScarce() {
		r.rest()
	}
}

// reserve charges the budget for an unfinished frame. If that means waiting, the
// frame's start first moves to the smallest buffer that holds it: those who
// wait are not counted, and they may be many.
func (r *reader) reserve(start []byte, bytes int64) (moved []byte) {
	if !r.accepted || bytes == r.held {
		return start
	}
	if done, _ := r.conn.env.unfinished.try(r.conn, bytes); done {
		r.held = bytes
		return start
	}
	if old := r.buf; classFor(len(start)) < old.class {
		r.buf = newBuffer(classFor(len(start)))
		r.filled = copy(r.buf.bytes, start)
		start = r.buf.bytes[:r.filled]
		old.Release()
	}
	r.hold(bytes)
	return start
}

// hold sets what an accepted connection is charged for its unfinished frame.
func (r *reader) hold(bytes int64) {
	if r.accepted && bytes != r.held {
		r.held = bytes
		r.conn.env.unfinished.set(r.conn, bytes)
	}
}
