package vfs

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// A Mem is a file system in memory that keeps cached and durable state apart,
// so that it can lose what a real one might. The same seed and the same calls
// give the same losses. Relative and absolute paths start at the same root.
type Mem struct {
	hook atomic.Pointer[func(Op, string) error]

	mu     sync.Mutex
	random *rand.Rand
	root   *memNode
	life   int // counts kills; a handle or a lock from an earlier life is dead
	counts Counts
}

// An Op is a kind of operation, as told to a hook.
type Op uint8

// The operations.
const (
	OpCreate Op = iota
	OpOpen
	OpRead
	OpWrite
	OpTruncate
	OpSync
	OpMkdir
	OpList
	OpStat
	OpRename
	OpRemove
	OpSyncDir
	OpLock
)

var opNames = [...]string{
	OpCreate: "create", OpOpen: "open", OpRead: "read", OpWrite: "write", OpTruncate: "truncate",
	OpSync: "sync", OpMkdir: "mkdir", OpList: "list", OpStat: "stat", OpRename: "rename",
	OpRemove: "remove", OpSyncDir: "syncdir", OpLock: "lock",
}

func (op Op) String() string { return opNames[op] }

// Counts tallies the work that a Mem has done.
type Counts struct {
	Reads, Writes           int64
	Syncs                   int64 // of files and of directories
	BytesRead, BytesWritten int64
	OpenFiles               int // at present
}

// NewMem returns an empty file system.
func NewMem(seed uint64) *Mem {
	return &Mem{random: rand.New(rand.NewPCG(seed, 0x766673)), root: newMemDir()}
}

// SetHook makes hook run before each operation, or removes it if nil. An error
// from it fails the operation; a failed write may still write a prefix. The
// hook may call the Mem, to kill it for instance. For an operation on an open
// file, path is the one by which it was opened.
func (m *Mem) SetHook(hook func(op Op, path string) error) {
	if hook == nil {
		m.hook.Store(nil)
	} else {
		m.hook.Store(&hook)
	}
}

// Counts returns the tallies so far.
func (m *Mem) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts
}

// Kill ends the process: its open files and locks are gone, and the cache stays.
func (m *Mem) Kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
}

func (m *Mem) kill() {
	m.life++
	m.counts.OpenFiles = 0
}

// PowerLoss is Kill, and the loss of any subset of the pages and directory
// changes that were not synced.
func (m *Mem) PowerLoss() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
	// Losing everything and losing one thing among many find different bugs,
	// and a fair coin would give neither.
	odds := []float64{0, 0.5, 0.9}[m.random.IntN(3)]
	m.root.losePower(m.random, odds)
}

func (m *Mem) runHook(op Op, path string) error {
	if hook := m.hook.Load(); hook != nil {
		return (*hook)(op, path)
	}
	return nil
}

// do runs one operation under the lock, if the hook allows it.
func (m *Mem) do(op Op, path string, operation func() error) error {
	err := m.runHook(op, path)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = operation()
	}
	return pathError(op.String(), path, err)
}
