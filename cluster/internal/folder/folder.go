// Package folder owns a node's data folders: their locks, identities and format
// version, the record of which partition lies where, and the space that is held
// back for a full disk.
package folder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/engine/vfs"
)

const lockName = ".lock"

// A Folder is one data folder, usually a disk. It is locked, unless it had
// failed before that.
type Folder struct {
	fs      vfs.FS // may use all of the reserve
	path    string
	id      meta.UUID
	random  func() uint64
	lock    io.Closer
	reserve reserve

	failure atomic.Pointer[error]
	suspect atomic.Bool
	// reportedFull is what the last check said in the log.
	reportedFull bool

	mu       sync.Mutex // orders the writes of small files
	identity Identity
	closed   bool

	// trashMu is held while trash is deleted. Closing waits for it: once the lock
	// is released, the folder may be another process's.
	trashMu sync.Mutex
}

func newFolder(fsys vfs.FS, path string, random func() uint64) *Folder {
	f := &Folder{path: path, random: random, reserve: reserve{fs: fsys, dir: path}}
	f.fs = rationedFS{fsys, func(string) claim { return claim{&f.reserve, forMetadata, forMetadata} }}
	return f
}

// acquire creates the folder if need be, and locks it.
func (f *Folder) acquire() (err error) {
	if err := makeDurably(f.fs, f.path); err != nil {
		return err
	}
	if f.lock, err = f.fs.Lock(f.join(lockName)); errors.Is(err, vfs.ErrLocked) {
		return refuse("%s is in use by another process, or is listed twice under different names", f.path)
	}
	return err
}

// makeDurably creates a directory and its missing parents so that they survive
// a power loss.
func makeDurably(fsys vfs.FS, path string) error {
	if _, err := fsys.FileSize(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := makeDurably(fsys, filepath.Dir(path)); err != nil {
		return err
	}
	if err := fsys.MkdirAll(path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// syncAncestors makes the way to a new folder durable. Whoever made it, an
// operator or a start that was killed, may not have.
func (f *Folder) syncAncestors() error {
	for dir := f.path; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		// One that this process may not read, or on a read-only system, is not new.
		err := f.fs.SyncDir(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return nil
}

func (f *Folder) join(names ...string) string { return filepath.Join(f.path, filepath.Join(names...)) }

// Path returns the folder's path.
func (f *Folder) Path() string { return f.path }

// Space returns the size of the folder's volume and its free bytes.
func (f *Folder) Space() (total, free int64, err error) { return f.fs.Space(f.path) }

// Full reports whether the folder refuses records for lack of space.
func (f *Folder) Full() bool { return f.reserve.level() > forRecords || f.reserve.overflowed.Load() }

// Err returns why the folder has failed, or nil. A failure lasts until the node
// starts again.
func (f *Folder) Err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *Folder) fail(cause error) {
	f.failure.CompareAndSwap(nil, new(fmt.Errorf("the data folder %s has failed: %w", f.path, cause)))
}

// Suspect has the next check find out whether an error that one file gave is
// the whole disk's.
func (f *Folder) Suspect() { f.suspect.Store(true) }

// check costs one stat while all is well. That notices a folder which has been
// unmounted or deleted, though its open files go on taking writes.
func (f *Folder) check() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	if _, err := f.fs.FileSize(f.join(identityName)); f.suspect.Swap(false) || err != nil {
		if err := f.probe(); err != nil && !IsShortage(err) {
			f.fail(err)
			return
		}
	}
	f.reserve.refill()
}

// probe reads, writes and syncs a file.
func (f *Folder) probe() error {
	data, err := vfs.ReadFile(f.fs, f.join(identityName))
	if err != nil {
		return err
	}
	return vfs.ReplaceFile(f.fs, f.join(identityName), data)
}

func (f *Folder) isClosed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closed
}

func (f *Folder) close() error {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.trashMu.Lock()
	defer f.trashMu.Unlock()
	if f.lock == nil {
		return nil
	}
	return f.lock.Close()
}
