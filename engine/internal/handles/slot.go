package handles

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// ErrRetired reports a slot whose file was removed or whose folder was closed.
var ErrRetired = errors.New("the file is no longer part of the log")

// A Folder is the directory of a set of slots.
type Folder struct {
	cache *Cache
	dir   string

	// mu is held for each use of a slot's name, so that a slot never opens a
	// file that has since taken that name.
	mu     sync.Mutex
	closed bool
}

// Folder returns a folder for the files in dir.
func (c *Cache) Folder(dir string) *Folder { return &Folder{cache: c, dir: dir} }

// Close makes sure that no slot of the folder touches a path again.
func (f *Folder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
}

// A Slot stands for one file, open or not.
type Slot struct {
	folder *Folder
	open   atomic.Pointer[Handle]

	name    string // guarded by folder.mu, like retired
	retired bool
}

// Slot returns a slot for the named file, which need not exist.
func (f *Folder) Slot(name string) *Slot { return &Slot{folder: f, name: name} }

// Path returns where the file is now.
func (s *Slot) Path() string {
	s.folder.mu.Lock()
	defer s.folder.mu.Unlock()
	return s.path()
}

func (s *Slot) path() string { return filepath.Join(s.folder.dir, s.name) }

// Size returns the length of the file.
func (s *Slot) Size() (int64, error) { return s.folder.cache.fs.FileSize(s.Path()) }

// Acquire pins the file, opening it if need be.
func (s *Slot) Acquire() (*Handle, error) { return s.acquire(false) }

// AcquireOrCreate is Acquire, but creates a missing file.
func (s *Slot) AcquireOrCreate() (*Handle, error) { return s.acquire(true) }

func (s *Slot) acquire(create bool) (*Handle, error) {
	if h := s.open.Load(); h != nil && h.retain() {
		return h, nil
	}
	s.folder.mu.Lock()
	defer s.folder.mu.Unlock()
	return s.acquireLocked(create)
}

func (s *Slot) acquireLocked(create bool) (*Handle, error) {
	if s.retired || s.folder.closed {
		return nil, ErrRetired
	}
	if h := s.open.Load(); h != nil && h.retain() {
		return h, nil
	}
	cache := s.folder.cache
	file, err := cache.fs.Open(s.path())
	if create && errors.Is(err, fs.ErrNotExist) {
		file, err = cache.fs.Create(s.path())
	}
	if err != nil {
		return nil, err
	}
	h := cache.admit(file)
	s.open.Store(h)
	return h, nil
}

// Drop closes the file once it is unpinned. It can be acquired again.
func (s *Slot) Drop() {
	if h := s.open.Swap(nil); h != nil {
		s.folder.cache.forget(h)
	}
}

// Rename gives the file, if it exists, another name.
func (s *Slot) Rename(name string) error {
	s.folder.mu.Lock()
	defer s.folder.mu.Unlock()
	if s.retired || s.folder.closed || s.name == name {
		return nil
	}
	err := s.folder.cache.fs.Rename(s.path(), filepath.Join(s.folder.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.name = name
	return nil
}

// Remove unlinks the file and retires the slot; a second call does nothing.
//
// It returns the file pinned, if there was one. Unlinking an open file is quick,
// and the slow freeing of its blocks falls to the last Release, which the caller
// can make where it holds nobody up.
func (s *Slot) Remove() (*Handle, error) {
	s.folder.mu.Lock()
	defer s.folder.mu.Unlock()
	h, err := s.acquireLocked(false)
	switch {
	case errors.Is(err, ErrRetired), errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	default:
		if err := s.folder.cache.fs.Remove(s.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			h.Release()
			return nil, err
		}
	}
	s.retired = true
	s.Drop()
	return h, nil
}
