// Package folder owns a node's data folder: its lock, its identity and format
// version, and the names of what lies in it.
package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/engine/vfs"
)

const (
	// format is the version of everything in the folder.
	format = 1

	identityName = "kbench.json"
	lockName     = ".lock"
	// kafkaName is the file by which Kafka marks a folder as its own.
	kafkaName = "meta.properties"
)

// An Identity says whose folder this is and how it was left.
type Identity struct {
	Format    int           `json:"format"`
	NodeID    meta.BrokerID `json:"nodeId"`
	Directory meta.UUID     `json:"directoryId"`
	ClusterID string        `json:"clusterId,omitempty"`
	Boot      uint64        `json:"boot"`
	// CleanEpoch is the broker epoch that ended with every log synced. Opening
	// the folder removes it from the disk before anything else is written.
	CleanEpoch meta.BrokerEpoch `json:"cleanEpoch,omitempty"`
}

// A Folder is an open, locked data folder.
type Folder struct {
	fs     vfs.FS
	path   string
	random func() uint64
	lock   io.Closer
	opened Identity

	mu     sync.Mutex // orders the writes of small files
	stored Identity
	closed bool

	// trashMu is held while trash is deleted. Close waits for it: once the lock
	// is released, the folder may be another process's.
	trashMu sync.Mutex
}

// Open locks the folder, and creates it if need be. A folder that it refuses is
// left untouched.
func Open(fsys vfs.FS, path string, node meta.BrokerID, random func() uint64) (*Folder, error) {
	f := &Folder{fs: fsys, path: path, random: random}
	if _, err := fsys.FileSize(f.join(kafkaName)); err == nil {
		return nil, fmt.Errorf("%s belongs to an Apache Kafka broker (it holds %s); give kbench a folder of its own", path, kafkaName)
	}
	if _, err := f.readIdentity(node); err != nil {
		return nil, err
	}
	err := makeDurably(fsys, path)
	if err != nil {
		return nil, err
	}
	if f.lock, err = fsys.Lock(f.join(lockName)); errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%s is in use by another process", path)
	} else if err != nil {
		return nil, err
	}
	if f.opened, err = f.readIdentity(node); err == nil { // again, now that nobody else can write it
		f.opened.Boot++
		f.stored = f.opened
		err = f.update(func(id *Identity) { id.CleanEpoch = 0 })
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

// makeDurably creates a directory and its missing parents so that they survive
// a power loss.
func makeDurably(fsys vfs.FS, path string) error {
	if _, err := fsys.List(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := makeDurably(fsys, filepath.Dir(path)); err != nil {
		return err
	}
	if err := fsys.MkdirAll(path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

func (f *Folder) readIdentity(node meta.BrokerID) (Identity, error) {
	data, err := vfs.ReadFile(f.fs, f.join(identityName))
	if errors.Is(err, fs.ErrNotExist) {
		return Identity{Format: format, NodeID: node, Directory: meta.NewUUID(f.random)}, nil
	}
	if err != nil {
		return Identity{}, err
	}
	var id Identity
	switch err := json.Unmarshal(data, &id); {
	case id.Format > format:
		return id, fmt.Errorf("%s has format %d, and this kbench reads up to %d; use a newer kbench", f.path, id.Format, format)
	case err != nil:
		return id, fmt.Errorf("%s is damaged: %w", f.join(identityName), err)
	case id.Format < 1:
		return id, fmt.Errorf("%s is damaged: it names no format", f.join(identityName))
	case id.NodeID != node:
		return id, fmt.Errorf("%s belongs to node %d, and node.id is %d", f.path, id.NodeID, node)
	}
	return id, nil
}

func (f *Folder) join(names ...string) string { return filepath.Join(f.path, filepath.Join(names...)) }

func (f *Folder) update(change func(*Identity)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := f.stored
	change(&id)
	data, err := json.MarshalIndent(id, "", "  ")
	if err == nil && !f.closed {
		err = vfs.ReplaceFile(f.fs, f.join(identityName), append(data, '\n'))
	}
	if err == nil {
		f.stored = id
	}
	return err
}

// Path returns the folder's path.
func (f *Folder) Path() string { return f.path }

// Space returns the size of the folder's volume and its free bytes.
func (f *Folder) Space() (total, free int64, err error) { return f.fs.Space(f.path) }

// Identity returns the identity as Open found it, with this boot's number.
func (f *Folder) Identity() Identity { return f.opened }

// JoinCluster ties the folder to a cluster for good, so that metadata that
// knows nothing of its partitions can never have them deleted.
func (f *Folder) JoinCluster(clusterID string) error {
	switch f.opened.ClusterID {
	case clusterID:
		return nil
	case "":
		return f.update(func(id *Identity) { id.ClusterID = clusterID })
	}
	return fmt.Errorf("%s belongs to cluster %s, and the controllers run cluster %s", f.path, f.opened.ClusterID, clusterID)
}

// Close unlocks the folder. A cleanEpoch other than zero records that the
// broker of that epoch has synced every log.
func (f *Folder) Close(cleanEpoch meta.BrokerEpoch) error {
	var err error
	if cleanEpoch != 0 {
		err = f.update(func(id *Identity) { id.CleanEpoch = cleanEpoch })
	}
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.trashMu.Lock()
	defer f.trashMu.Unlock()
	return errors.Join(err, f.lock.Close())
}
