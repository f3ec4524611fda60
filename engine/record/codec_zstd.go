package record

import (
	"errors"
	"slices"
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
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxDecompressedBytes),
		zstd.WithDecodeAllCapLimit(true))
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
	// The decoder gets only dst's spare room, and may not grow it: it would count
	// earlier bytes against the limit, and copy all its output for every frame.
	for want := max(4*len(src), minZstdRoomBytes); ; want = 4 * (cap(dst) - len(dst)) {
		dst = slices.Grow(dst, min(want, MaxDecompressedBytes))
		room := dst[len(dst):]
		out, err := d.DecodeAll(src, room)
		switch full := errors.Is(err, zstd.ErrDecoderSizeExceeded); {
		case full && cap(room) < MaxDecompressedBytes:
		case full, len(out) > MaxDecompressedBytes:
			return nil, errDecompressedSize
		case err != nil:
			return nil, err
		default:
			return append(dst, out...), nil
		}
	}
}

const minZstdRoomBytes = 4 << 10
