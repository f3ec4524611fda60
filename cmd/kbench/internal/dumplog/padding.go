package dumplog

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/engine/vfs"
)

const (
	// A broker pads a busy segment with zeros to the end of a unit, before it
	// writes the batches that enter it.
	paddingUnit     = vfs.MaxCacheUnit
	maxPaddingBytes = 2 * paddingUnit
	// writeTime is ample for a write to the page cache that has begun.
	writeTime = 100 * time.Millisecond
)

// mayBePadding reports whether a position is where a file of that size may have
// padding, and so where a running broker may be writing.
func mayBePadding(position, size int64) bool {
	return size%paddingUnit == 0 && size-position <= maxPaddingBytes
}

// wasPadding takes a second look at such a position, at which no batch was
// found. It was padding if only zeros follow, or if a batch has come since.
func wasPadding(file *os.File, position, size int64) bool {
	time.Sleep(writeTime)
	info, err := file.Stat()
	if err != nil {
		return false
	}
	if info.Size() != size {
		return true
	}
	rest, err := io.ReadAll(io.NewSectionReader(file, position, size-position))
	b, _, batchErr := record.Next(rest)
	return err == nil && (len(bytes.TrimLeft(rest, "\x00")) == 0 || batchErr == nil && b.CheckCRC() == nil)
}
