package record

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Snappy arrives as one raw block, or from Java in xerial's framing: this
// magic, two 32-bit versions, then blocks that each follow a big-endian length.
// Every client reads both. The blocks are walked here because the size of each
// must be checked before memory is taken for it.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderSize = 16

// snappyMaxRatio bounds how much a block can expand: its densest element takes
// three bytes to copy 64.
const snappyMaxRatio = 22

func compressSnappy(dst, src []byte) []byte {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	block := s2.EncodeSnappy(dst[len(dst):cap(dst)], src)
	return dst[:len(dst)+len(block)]
}

func decompressSnappy(dst, src []byte) ([]byte, error) {
	limit := len(dst) + MaxDecompressedBytes
	if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, xerialMagic) {
		return appendSnappyBlock(dst, src, limit)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		var err error
		if dst, err = appendSnappyBlock(dst, src[4:end], limit); err != nil {
			return nil, err
		}
		src = src[end:]
	}
	return dst, nil
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return nil, err
	case size > limit-len(dst):
		return nil, errDecompressedSize
	case size/snappyMaxRatio > len(block):
		return nil, snappy.ErrCorrupt
	}
	dst = slices.Grow(dst, size)
	end := len(dst) + size
	// The plain decoder also takes S2's extensions, which no other client reads.
	if _, err := snappy.DecodeStrict(dst[len(dst):end:end], block); err != nil {
		return nil, err
	}
	return dst[:end], nil
}
