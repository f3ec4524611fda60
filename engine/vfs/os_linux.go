//go:build amd64 || arm64

package vfs

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxVectors is the kernel's IOV_MAX.
const maxVectors = 1024

// vectorPool exists because unix.Pwritev allocates for more than eight buffers.
var vectorPool = sync.Pool{New: func() any { return new([maxVectors]unix.Iovec) }}

func (f *osFile) WriteVecAt(buffers [][]byte, pos int64) error {
	if len(buffers) == 1 {
		_, err := f.WriteAt(buffers[0], pos)
		return err
	}
	vectors := vectorPool.Get().(*[maxVectors]unix.Iovec)
	defer vectorPool.Put(vectors)
	written := 0 // bytes of buffers[0] that are in the file already
	for {
		for len(buffers) > 0 && written >= len(buffers[0]) {
			written -= len(buffers[0])
			buffers = buffers[1:]
		}
		if len(buffers) == 0 {
			return nil
		}
		count := min(len(buffers), maxVectors)
		vectors[0] = vectorOf(buffers[0][written:])
		for i := 1; i < count; i++ {
			vectors[i] = vectorOf(buffers[i])
		}
		n, _, errno := unix.Syscall6(unix.SYS_PWRITEV, f.fd,
			uintptr(unsafe.Pointer(vectors)), uintptr(count), uintptr(pos), 0, 0)
		clear(vectors[:count])
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return pathError("write", f.Name(), errno)
		case n == 0:
			return pathError("write", f.Name(), io.ErrShortWrite)
		default:
			written += int(n)
			pos += int64(n)
		}
	}
}

func vectorOf(b []byte) unix.Iovec {
	return unix.Iovec{Base: unsafe.SliceData(b), Len: uint64(len(b))}
}

// Sync uses fdatasync, which covers the length but skips the timestamps.
func (f *osFile) Sync() error {
	for {
		if err := unix.Fdatasync(int(f.fd)); !errors.Is(err, unix.EINTR) {
			return pathError("sync", f.Name(), err)
		}
	}
}

// Hint drops errors: a full or failing disk is reported by the write or the
// sync that follows.
func (f *osFile) Hint(hint Hint, pos, length int64) {
	fd := int(f.fd)
	switch hint {
	case Reserve:
		_ = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, pos, length)
	case WriteBehind:
		// The waiting flags would consume the error that Sync must see.
		_ = unix.SyncFileRange(fd, pos, length, unix.SYNC_FILE_RANGE_WRITE)
	case Sequential:
		_ = unix.Fadvise(fd, pos, length, unix.FADV_SEQUENTIAL)
	case Evict:
		_ = unix.Fadvise(fd, pos, length, unix.FADV_DONTNEED)
	}
}

// CacheUnit knows of ext4, which has large folios from Linux 6.16 on. With pages
// of one size, or with copy on write, writing a range twice would only cost.
func (f *osFile) CacheUnit() int64 {
	var volume unix.Statfs_t
	if !ext4HasLargeFolios() || unix.Fstatfs(int(f.fd), &volume) != nil || volume.Type != unix.EXT4_SUPER_MAGIC {
		return 0
	}
	return MaxCacheUnit
}

var ext4HasLargeFolios = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // a failure leaves version 0.0
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 16
})

// Close forgets the descriptor, so that a late call cannot reach whichever file
// gets its number next.
func (f *osFile) Close() error {
	f.fd = ^uintptr(0)
	return f.File.Close()
}
