package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kbench/kbench/engine/vfs"
)

// A hintLog notes what is done to the space of the segments created through it.
type hintLog struct {
	vfs.FS
	calls []string
}

type hintedFile struct {
	vfs.File
	log *hintLog
}

func (h *hintLog) Create(path string) (vfs.File, error) {
	file, err := h.FS.Create(path)
	if err != nil || !strings.HasSuffix(path, ".log") {
		return file, err
	}
	return hintedFile{file, h}, nil
}

func (f hintedFile) Hint(hint vfs.Hint, pos, length int64) {
	name := map[vfs.Hint]string{vfs.Reserve: "reserve", vfs.WriteBehind: "write"}[hint]
	f.log.calls = append(f.log.calls, fmt.Sprintf("%s %d-%d", name, pos, pos+length))
}

func (f hintedFile) Truncate(size int64) error {
	f.log.calls = append(f.log.calls, fmt.Sprint("trim to ", size))
	return f.File.Truncate(size)
}

func TestJobsReserveAheadAndWriteBehind(t *testing.T) {
	f := newFixture(t, Config{SegmentBytes: 3500})
	files := &hintLog{FS: f.mem}
	f.options.FS = files
	f.reopen()
	f.store.hintStepBytes = 1000
	for range 8 {
		f.fill(1, 229) // a batch of 300 bytes
		f.runJobs()
	}
	f.ok(f.Close())
	want := []string{"reserve 1200-3200", "write 0-1000", "reserve 3200-3500", "write 1000-2000", "trim to 2400"}
	if !slices.Equal(files.calls, want) {
		t.Fatalf("got %q, want %q", files.calls, want)
	}
}
