package engine

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/kbench/kbench/engine/internal/checkpoint"
	"github.com/kbench/kbench/engine/internal/epochs"
	"github.com/kbench/kbench/engine/internal/producers"
	"github.com/kbench/kbench/engine/internal/segment"
)

// FuzzStateFiles reads checkpoints and producer snapshots whose checksums are
// right, which FuzzRecovery never gets past, and the names of files.
func FuzzStateFiles(f *testing.F) {
	mark := checkpoint.Checkpoint{
		Segments: make([]segment.Summary, 2), Epochs: make(epochs.History, 1),
		Snapshots: make([]checkpoint.Snapshot, 1), Settling: make([]producers.Transaction, 1),
	}
	f.Add(mark.Encode()[8:])
	f.Add(append([]byte{0, 0, 0, 2}, bytes.Repeat([]byte{1}, 2*46)...))
	f.Add([]byte("00000000000000004096.log.3.cleaned"))
	table := crc32.MakeTable(crc32.Castagnoli)
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := func(prefix string) []byte {
			return slices.Concat([]byte(prefix), binary.BigEndian.AppendUint32(nil, crc32.Checksum(body, table)), body)
		}
		if read, err := checkpoint.Decode(sealed("KBCP")); err == nil {
			if again, err := checkpoint.Decode(read.Encode()); err != nil || !bytes.Equal(again.Encode(), read.Encode()) {
				t.Errorf("the checkpoint %+v was read again as %+v, %v", read, again, err)
			}
		}
		if read, err := producers.Restore(sealed("\x00\x01")); err == nil {
			if again, err := producers.Restore(read.Snapshot()); err != nil || len(again.Sorted()) != len(read.Sorted()) {
				t.Errorf("a snapshot of %d producers was read again as %d, %v", len(read.Sorted()), len(again.Sorted()), err)
			}
		}
		if name, ok := segment.ParseName(string(body)); ok && name.Base < 0 {
			t.Errorf("%q has the offset %d", body, name.Base)
		}
	})
}
