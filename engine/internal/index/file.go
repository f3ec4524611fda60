// Package index stores sorted entries of one size in a file. New entries gather
// in memory, so that adding one costs no system call, and a job writes them out.
package index

import (
	"slices"
	"sync/atomic"

	"github.com/kbench/kbench/engine/internal/handles"
	"github.com/kbench/kbench/engine/vfs"
)

// A Cache holds bytes that are costly to get. It may forget them at any time.
type Cache interface {
	Get(key uint64) ([]byte, bool)
	Set(key uint64, value []byte)
}

// An ID names contents that only grow, which makes them safe to cache.
type ID uint32

// lastID is shared by all stores, because they may share a cache.
var lastID atomic.Uint32

// NewID returns an ID that is not in use.
func NewID() ID { return ID(lastID.Add(1)) }

// Key returns the cache key for a part of the contents.
func (id ID) Key(part uint32) uint64 { return uint64(id)<<32 | uint64(part) }

// A File is an index that is being kept. The caller serializes its calls; a
// copy of its View stays valid, and may be used concurrently.
type File struct {
	View
	unsynced bool // the file may differ from the entries after a power loss
	overlong bool // the file may go on after the entries
}

// New returns an empty index. The cache may be nil.
func New(slot *handles.Slot, entryBytes int, cache Cache) File {
	return File{View: View{Slot: slot, cache: cache, entryBytes: entryBytes, id: NewID()}}
}

// Adopt takes the first count entries of the file as the contents.
func (f *File) Adopt(count int) { f.written = count }

// Append adds an entry.
func (f *File) Append(entry []byte) {
	f.pending = append(f.pending, entry...)
	f.unsynced = true
}

// Truncate keeps the first count entries.
func (f *File) Truncate(count int) {
	f.written = min(f.written, count)
	// Views share the array, so what is cut off must not be overwritten.
	f.pending = slices.Clone(f.pending[:(count-f.written)*f.entryBytes])
	f.id = NewID()
	f.unsynced, f.overlong = true, true
}

// Touch has the next flush create the file, even if there is no entry.
func (f *File) Touch() { f.unsynced = true }

// Unsynced reports whether a durable flush has anything to do.
func (f *File) Unsynced() bool { return f.unsynced }

// Pending returns the number of entries that are only in memory.
func (f *File) Pending() int { return len(f.pending) / f.entryBytes }

// A Flush writes out an index as it was when the Flush was made. Flushes of one
// File must not overlap.
type Flush struct {
	file     *File
	view     View
	durable  bool
	overlong bool
}

// Flush prepares to write the pending entries and, if durable, to sync.
func (f *File) Flush(durable bool) Flush { return Flush{f, f.View, durable, f.overlong} }

// Run does the writing. Like Trim, it may run concurrently with calls on the File.
func (f Flush) Run() error {
	return f.withFile(func(file vfs.File) error {
		_, err := file.WriteAt(f.view.pending, int64(f.view.written*f.view.entryBytes))
		if err != nil || !f.durable || f.view.Len() == 0 {
			return err
		}
		return file.Sync()
	})
}

// Trim cuts off what follows the entries in the file. It is apart from Run,
// because the last checkpoint may count on those bytes until the next is committed.
func (f Flush) Trim() error {
	if !f.overlong {
		return nil
	}
	return f.withFile(func(file vfs.File) error { return file.Truncate(int64(f.view.Len() * f.view.entryBytes)) })
}

func (f Flush) withFile(use func(vfs.File) error) error {
	h, err := f.view.Slot.AcquireOrCreate()
	if err != nil {
		return err
	}
	defer h.Release()
	// Most indexes are never read, and should not push segments out of the cache.
	defer f.view.Slot.Drop()
	return use(h.File)
}

// Done frees the memory of the entries that a successful Run wrote. A durable
// flush must have been trimmed.
func (f Flush) Done() {
	file := f.file
	if file.id != f.view.id {
		return
	}
	file.pending = append([]byte(nil), file.pending[len(f.view.pending):]...)
	file.written = f.view.Len()
	if f.durable {
		file.unsynced, file.overlong = len(file.pending) > 0, false
	}
}
