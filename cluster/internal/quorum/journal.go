package quorum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/kbench/kbench/engine/vfs"
)

// A journal is the one file that holds a voter's Raft state, as a run of
//
//	"KBQ1" | length, 4 bytes | CRC-32C of the body, 4 bytes | body
//
// A body is a Raft message used as a container: To is the voter's own id; Term,
// Vote and Commit are its hard state; Entries replace those from their first
// index on. The first record also has the Snapshot, and is written by replacing
// the file. Each record is synced before the next is written, so only the last
// can be torn.
type journal struct {
	fs   vfs.FS
	path string
	file vfs.File
	size int64
}

const (
	journalName       = "quorum.log"
	recordMagic       = "KBQ1"
	recordHeaderBytes = len(recordMagic) + 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// openJournal returns the records that dir holds: none if it is new.
func openJournal(fsys vfs.FS, dir string) (*journal, []*raftpb.Message, error) {
	j := &journal{fs: fsys, path: filepath.Join(dir, journalName)}
	data, err := vfs.ReadFile(fsys, j.path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := fsys.MkdirAll(dir); err != nil {
			return nil, nil, err
		}
		return j, nil, fsys.SyncDir(filepath.Dir(dir))
	}
	if err != nil {
		return nil, nil, err
	}
	var records []*raftpb.Message
	rest := data
	for m, n := parseRecord(rest); m != nil; m, n = parseRecord(rest) {
		records, rest = append(records, m), rest[n:]
	}
	j.size = int64(len(data) - len(rest))
	if len(records) == 0 || holdsRecord(rest) {
		return nil, nil, fmt.Errorf("%s: synced metadata is damaged at byte %d. The file is unchanged. "+
			"If a majority of the controllers is intact, move %s away and this one rejoins them", j.path, j.size, dir)
	}
	if j.file, err = fsys.Open(j.path); err != nil {
		return nil, nil, err
	}
	// After a kill, what was read may be in the page cache only.
	if err := errors.Join(j.file.Truncate(j.size), j.file.Sync(), fsys.SyncDir(dir)); err != nil {
		return nil, nil, errors.Join(err, j.close())
	}
	return j, records, nil
}

// parseRecord returns the record at the start of data and its size, or nil.
func parseRecord(data []byte) (*raftpb.Message, int) {
	if len(data) < recordHeaderBytes || !bytes.HasPrefix(data, []byte(recordMagic)) {
		return nil, 0
	}
	size, sum := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	body := data[recordHeaderBytes:]
	if size == 0 || uint64(size) > uint64(len(body)) || crc32.Checksum(body[:size], castagnoli) != sum {
		return nil, 0
	}
	m := new(raftpb.Message)
	if proto.Unmarshal(body[:size], m) != nil {
		return nil, 0
	}
	return m, recordHeaderBytes + int(size)
}

// holdsRecord tells damage, which has a whole record after it, from a torn tail.
func holdsRecord(data []byte) bool {
	for i := range data {
		if m, _ := parseRecord(data[i:]); m != nil {
			return true
		}
	}
	return false
}

// save makes one record durable. With replace, it becomes the only one.
func (j *journal) save(m *raftpb.Message, replace bool) error {
	body, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	data := binary.BigEndian.AppendUint32([]byte(recordMagic), uint32(len(body)))
	data = append(binary.BigEndian.AppendUint32(data, crc32.Checksum(body, castagnoli)), body...)
	if replace {
		if err := j.close(); err != nil {
			return err
		}
		if err := vfs.ReplaceFile(j.fs, j.path, data); err != nil {
			return err
		}
		j.size = int64(len(data))
		j.file, err = j.fs.Open(j.path)
		return err
	}
	if _, err := j.file.WriteAt(data, j.size); err != nil {
		return err
	}
	j.size += int64(len(data))
	return j.file.Sync()
}

func (j *journal) close() error {
	file := j.file
	if j.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
