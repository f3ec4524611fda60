package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kbench/kbench/engine/vfs"
)

// A tree is a directory of the file system under test.
type tree struct {
	*testing.T
	vfs.FS
	root string
}

func (t tree) at(name string) string { return filepath.Join(t.root, name) }

func (t tree) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tree) create(name, contents string) vfs.File {
	t.Helper()
	f, err := t.Create(t.at(name))
	t.ok(err)
	t.Cleanup(func() { f.Close() })
	_, err = f.WriteAt([]byte(contents), 0)
	t.ok(err)
	return f
}

func (t tree) expect(name, want string) {
	t.Helper()
	got, err := vfs.ReadFile(t.FS, t.at(name))
	t.ok(err)
	size, err := t.FileSize(t.at(name))
	t.ok(err)
	if string(got) != want || size != int64(len(want)) {
		t.Fatalf("%s holds %.40q (size %d), want %.40q", name, got, size, want)
	}
}

func (t tree) expectNames(dir string, want ...string) {
	t.Helper()
	got, err := t.List(t.at(dir))
	t.ok(err)
	if !slices.Equal(got, want) {
		t.Fatalf("%s lists %q, want %q", dir, got, want)
	}
}

var conformance = map[string]func(t tree){
	"writes overwrite, extend and leave zeros": func(t tree) {
		f := t.create("f", "hello")
		_, err := f.WriteAt([]byte("J"), 0)
		t.ok(err)
		t.ok(f.WriteVecAt([][]byte{nil, []byte("a"), {}, []byte("bc")}, 7))
		t.ok(f.Sync())
		t.expect("f", "Jello\x00\x00abc")
	},
	"a vectored write takes any number of buffers": func(t tree) {
		var buffers [][]byte
		for i := range 3000 {
			buffers = append(buffers, bytes.Repeat([]byte{byte(i)}, i%7))
		}
		t.ok(t.create("f", "").WriteVecAt(buffers, 0))
		t.expect("f", string(bytes.Join(buffers, nil)))
	},
	"a short read ends in EOF": func(t tree) {
		f := t.create("f", "abc")
		for pos, want := range []int{3, 2, 1, 0, 0} {
			if n, err := f.ReadAt(make([]byte, 4), int64(pos)); n != want || !errors.Is(err, io.EOF) {
				t.Fatalf("at %d: read %d, %v; want %d, EOF", pos, n, err, want)
			}
		}
	},
	"truncation forgets bytes": func(t tree) {
		f := t.create("f", "abcdef")
		t.ok(f.Truncate(2))
		t.ok(f.Truncate(4))
		t.expect("f", "ab\x00\x00")
		t.create("f", "")
		t.expect("f", "")
	},
	"hints change nothing": func(t tree) {
		f := t.create("f", "abc")
		for _, hint := range []vfs.Hint{vfs.Reserve, vfs.WriteBehind, vfs.Sequential, vfs.Evict} {
			f.Hint(hint, 0, 1<<16)
		}
		t.expect("f", "abc")
	},
	"an open file outlives its name": func(t tree) {
		f := t.create("a", "x")
		t.ok(t.Rename(t.at("a"), t.at("b")))
		t.ok(t.Remove(t.at("b")))
		got := make([]byte, 1)
		if _, err := f.ReadAt(got, 0); err != nil || got[0] != 'x' {
			t.Fatalf("read %q, %v", got, err)
		}
	},
	"a closed file refuses work": func(t tree) {
		f := t.create("f", "")
		t.ok(f.Close())
		if f.Sync() == nil || f.WriteVecAt([][]byte{{1}, {2}}, 0) == nil || f.Close() == nil {
			t.Fatal("a call succeeded")
		}
	},
	"directories are listed in order, moved and removed": func(t tree) {
		t.ok(t.MkdirAll(t.at("d/z")))
		t.ok(t.MkdirAll(t.at("d")))
		t.ok(t.create("d/a", "1").Close())
		t.ok(t.SyncDir(t.at("d")))
		t.ok(t.Rename(t.at("d"), t.at("e")))
		t.expectNames("e", "a", "z")
		t.ok(t.Rename(t.at("e/a"), t.at("e/z/b")))
		t.expect("e/z/b", "1")
		if t.Remove(t.at("e")) == nil {
			t.Fatal("removed a directory that is not empty")
		}
		t.ok(t.RemoveAll(t.at("e")))
		t.ok(t.RemoveAll(t.at("e/gone")))
		t.expectNames(".")
	},
	"a missing path is ErrNotExist": func(t tree) {
		_, open := t.Open(t.at("no"))
		_, create := t.Create(t.at("no/f"))
		_, list := t.List(t.at("no"))
		_, size := t.FileSize(t.at("no"))
		for i, err := range []error{open, create, list, size, t.Remove(t.at("no")), t.SyncDir(t.at("no")), t.Rename(t.at("no"), t.at("f"))} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("call %d: %v", i, err)
			}
		}
	},
	"ReplaceFile leaves one file": func(t tree) {
		t.ok(vfs.ReplaceFile(t.FS, t.at("f"), []byte("the first")))
		t.ok(vfs.ReplaceFile(t.FS, t.at("f"), []byte("second")))
		t.expect("f", "second")
		t.expectNames(".", "f")
	},
	"a lock is exclusive until closed": func(t tree) {
		lock, err := t.Lock(t.at("lock"))
		t.ok(err)
		if _, err := t.Lock(t.at("lock")); !errors.Is(err, vfs.ErrLocked) {
			t.Fatalf("second lock: %v", err)
		}
		t.ok(lock.Close())
		lock, err = t.Lock(t.at("lock"))
		t.ok(err)
		t.ok(lock.Close())
	},
	"space is plausible": func(t tree) {
		total, free, err := t.Space(t.root)
		if err != nil || free <= 0 || free > total {
			t.Fatalf("%d free of %d, %v", free, total, err)
		}
	},
}

func TestConformance(t *testing.T) {
	for name, check := range conformance {
		t.Run("os/"+name, func(t *testing.T) { check(tree{t, vfs.OS(), t.TempDir()}) })
		t.Run("mem/"+name, func(t *testing.T) { check(tree{t, vfs.NewMem(1), "/"}) })
	}
}
