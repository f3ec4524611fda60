package record

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Each pooled coder serves one call at a time and works on whole buffers, so it
// starts no goroutine, waits for no other caller and needs no Close.

var zstdEncoders = sync.Pool{New: func() any {
	// The batch has a CRC, and the window need not outreach a large batch.
	e, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	mustConfigure(err)
	return e
}}

var zstdDecoders = sync.Pool{New: func() any {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxDecompressedBytes))
	mustConfigure(err)
	return d
}}

func compressZstd(dst, src []byte) []byte {
	e := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(e)
	return e.EncodeAll(src, dst)
}

func decompressZstd(dst, src []byte) ([]byte, error) {
	d := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(d)
	// The decoder gets only dst's spare room: it would count earlier bytes
	// against the limit, and copy them all for each batch that does not fit.
	room := dst[len(dst):]
	out, err := d.DecodeAll(src, room)
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded), len(out) > MaxDecompressedBytes:
		return nil, errDecompressedSize
	case err != nil:
		return nil, err
	case cap(out) == cap(room):
		return dst[:len(dst)+len(out)], nil
	case len(dst) == 0:
		return out, nil
	}
	return append(dst, out...), nil
}
