package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/pierrec/lz4/v4"
)

// gzip and lz4 come as streams, whose state is far larger than a usual batch
// and so is pooled.

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

type pooledWriter struct {
	stream streamWriter
	out    buffer
}

type writerPool struct {
	pool sync.Pool
	open func() streamWriter
}

var gzipWriters = writerPool{open: func() streamWriter { return gzip.NewWriter(nil) }}

// The lz4 frames are those of Java's producer: independent 64 KiB blocks and no
// content checksum, since the batch has a CRC.
var lz4Writers = writerPool{open: func() streamWriter {
	w := lz4.NewWriter(nil)
	mustConfigure(w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.ConcurrencyOption(1)))
	return w
}}

func (p *writerPool) compress(dst, src []byte) ([]byte, error) {
	w, ok := p.pool.Get().(*pooledWriter)
	if !ok {
		w = &pooledWriter{stream: p.open()}
	}
	w.out.bytes = dst
	w.stream.Reset(&w.out)
	_, err := w.stream.Write(src)
	if err = errors.Join(err, w.stream.Close()); err != nil {
		return dst, err
	}
	dst, w.out.bytes = w.out.bytes, nil
	p.pool.Put(w)
	return dst, nil
}

type gzipReader struct {
	in     bytes.Reader
	stream gzip.Reader
}

var gzipReaders = sync.Pool{New: func() any { return new(gzipReader) }}

func decompressGzip(dst, src []byte) ([]byte, error) {
	r := gzipReaders.Get().(*gzipReader)
	defer gzipReaders.Put(r)
	r.in.Reset(src)
	defer r.in.Reset(nil)
	if err := r.stream.Reset(&r.in); err != nil {
		return nil, err
	}
	return readAll(dst, &r.stream)
}

type lz4Reader struct {
	in     bytes.Reader
	stream *lz4.Reader
}

var lz4Readers = sync.Pool{New: func() any {
	r := &lz4Reader{stream: lz4.NewReader(nil)}
	mustConfigure(r.stream.Apply(lz4.ConcurrencyOption(1)))
	return r
}}

const (
	lz4Magic             = 0x184d2204
	lz4IndependentBlocks = 0x20
)

func decompressLZ4(dst, src []byte) ([]byte, error) {
	// The library reads more kinds of frame than Java's consumer does.
	if len(src) < 5 || binary.LittleEndian.Uint32(src) != lz4Magic || src[4]&lz4IndependentBlocks == 0 {
		return nil, errors.New("not a frame of independent blocks")
	}
	r := lz4Readers.Get().(*lz4Reader)
	defer lz4Readers.Put(r)
	r.in.Reset(src)
	defer r.in.Reset(nil)
	r.stream.Reset(&r.in)
	return readAll(dst, r.stream)
}

// mustConfigure takes the result of applying constant options.
func mustConfigure(err error) {
	if err != nil {
		panic("record: codec options: " + err.Error())
	}
}
