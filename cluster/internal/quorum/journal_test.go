package quorum

import (
	"slices"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kbench/kbench/engine/vfs"
)

// FuzzJournal overwrites part of a journal. Opening it must fail, or give the
// records that come before the damage and take another.
func FuzzJournal(f *testing.F) {
	for at := range uint16(12) {
		f.Add(at*9, []byte("KBQ1\x00\x00\x00\x01"), at%2 == 0)
	}
	f.Fuzz(func(t *testing.T, position uint16, junk []byte, cut bool) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		disk := vfs.NewMem(1)
		j, _, err := openJournal(disk, "/quorum")
		check(err)
		var saved []*raftpb.Message
		var ends []int64
		for i := range uint64(4) {
			m := &raftpb.Message{Term: &i, Entries: []*raftpb.Entry{{Index: &i, Data: []byte("a change")}}}
			check(j.save(m, i == 0))
			saved, ends = append(saved, m), append(ends, j.size)
		}
		at := int64(position) % (j.size + 1)
		if cut {
			check(j.file.Truncate(at))
		}
		_, err = j.file.WriteAt(junk, at)
		check(err)
		check(j.close())

		intact, _ := slices.BinarySearch(ends, at+1)
		j, records, err := openJournal(disk, "/quorum")
		if err != nil {
			if intact > 0 && len(junk) == 0 {
				t.Fatalf("a torn tail was refused: %v", err)
			}
			return
		}
		same := func(a, b *raftpb.Message) bool { return proto.Equal(a, b) }
		if len(records) < intact || !slices.EqualFunc(records[:intact], saved[:intact], same) {
			t.Fatalf("%d records were intact, and these were read: %v", intact, records)
		}
		check(j.save(saved[0], false))
		check(j.close())
		_, again, err := openJournal(disk, "/quorum")
		if check(err); len(again) != len(records)+1 {
			t.Fatalf("%d records and one more came to %d", len(records), len(again))
		}
	})
}
