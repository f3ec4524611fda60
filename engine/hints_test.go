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

func (hintedFile) CacheUnit() int64 { return 0 }

func (f hintedFile) Truncate(size int64) error {
	f.log.calls = append(f.log.calls, fmt.Sprint("trim to ", size))
	return f.File.Truncate(size)
}

func TestJobsReserveAheadAndWriteBehind(t *testing.T) {
	const day = 24 * 3600 * 1000
	for name, test := range map[string]struct {
		flushMs, syncEveryBytes int64
		want                    []string
	}{
		"a log that promises syncs": {day, 1 << 30, []string{"reserve 1200-3200", "write 0-1000", "reserve 3200-3500", "write 1000-2000", "trim to 2400"}},
		"one far past its mark":     {0, 4000, []string{"reserve 1200-3200", "reserve 3200-3500", "write 1000-2000", "trim to 2400"}},
		"any other":                 {0, 1 << 30, []string{"reserve 1200-3200", "reserve 3200-3500", "trim to 2400"}},
	} {
		f := newFixture(t, Config{SegmentBytes: 3500, FlushMs: test.flushMs})
		files := &hintLog{FS: f.mem}
		f.options.FS, f.options.SyncEveryBytes = files, test.syncEveryBytes
		f.reopen()
		f.store.hintStepBytes = 1000
		for range 8 {
			f.fill(1, 229) // a batch of 300 bytes
			f.runJobs()
		}
		f.ok(f.Close())
		if !slices.Equal(files.calls, test.want) {
			t.Errorf("%s: got %q, want %q", name, files.calls, test.want)
		}
	}
}
