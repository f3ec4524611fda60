package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/engine/record"
	"github.com/kbench/kbench/engine/vfs"
)

// None of these names can be a partition's, which ends in a dash and a number.
const (
	// QuorumName is the folder of a controller's metadata log.
	QuorumName     = "metadata"
	trashName      = "trash"
	setAsideName   = "set-aside"
	checkpointName = "high-watermarks.json"
)

var partitionName = regexp.MustCompile(`^[a-zA-Z0-9._-]+-[0-9]+$`)

// PartitionName returns the name of a partition's folder.
func PartitionName(topic string, index int32) string { return fmt.Sprintf("%s-%d", topic, index) }

// PartitionPath returns the path of the partition folder with the given name.
func (f *Folder) PartitionPath(name string) string { return f.join(name) }

// Partitions lists the entries that are named like a partition.
func (f *Folder) Partitions() ([]string, error) {
	names, err := f.fs.List(f.path)
	return slices.DeleteFunc(names, func(name string) bool { return !partitionName.MatchString(name) }), err
}

// Discard frees a partition's name at once. EmptyTrash frees its space.
func (f *Folder) Discard(name string) error {
	return f.move(name, f.join(trashName, fmt.Sprintf("%016x", f.random())))
}

// SetAside moves a partition's folder to where nothing will touch it again.
func (f *Folder) SetAside(name string) (string, error) {
	to := f.join(setAsideName, fmt.Sprintf("%016x", f.random()), name)
	if err := f.move(name, to); err != nil {
		return "", err
	}
	return to, errors.Join(f.fs.SyncDir(filepath.Dir(to)), f.fs.SyncDir(f.path))
}

func (f *Folder) move(name, to string) error {
	if err := makeDurably(f.fs, filepath.Dir(to)); err != nil {
		return err
	}
	if err := f.fs.Rename(f.join(name), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// EmptyTrash deletes what was discarded. It is slow, and after Close it leaves
// the rest for the next run.
func (f *Folder) EmptyTrash() error {
	f.trashMu.Lock()
	defer f.trashMu.Unlock()
	if f.isClosed() {
		return nil
	}
	names, err := f.fs.List(f.join(trashName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(names) == 0 {
		return nil
	}
	// Were the renames lost and the deletions kept, half a log would come back.
	if err = errors.Join(err, f.fs.SyncDir(f.join(trashName)), f.fs.SyncDir(f.path)); err != nil {
		return err
	}
	for _, name := range names {
		if !f.isClosed() {
			err = errors.Join(err, f.fs.RemoveAll(f.join(trashName, name)))
		}
	}
	return err
}

func (f *Folder) isClosed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closed
}

// A Checkpoint is a high watermark that a partition has had. With it, a
// restarted leader serves committed records before its followers are back.
type Checkpoint struct {
	Name          string        `json:"partition"`
	TopicID       meta.UUID     `json:"topicId"`
	HighWatermark record.Offset `json:"highWatermark"`
	// LeaderEpoch is that of the last committed record, or -1 if it is not known.
	LeaderEpoch record.LeaderEpoch `json:"leaderEpoch"`
}

// Checkpoints returns what SaveCheckpoints stored last.
func (f *Folder) Checkpoints() (all []Checkpoint, err error) {
	data, err := vfs.ReadFile(f.fs, f.join(checkpointName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.join(checkpointName), err)
	}
	return all, nil
}

// SaveCheckpoints replaces the checkpoints.
func (f *Folder) SaveCheckpoints(all []Checkpoint) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := json.Marshal(all)
	if err != nil || f.closed {
		return err
	}
	return vfs.ReplaceFile(f.fs, f.join(checkpointName), data)
}
