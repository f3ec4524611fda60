package engine

import "bytes"

// maxCopiedBytes is about how much memory the Ranges of a store may hold.
const maxCopiedBytes = 64 << 20

// A copiedRange stands in for a file that could not be kept open, as when one
// fetch reads thousands of partitions.
type copiedRange struct {
	*bytes.Reader
	store *Store
}

func (copiedRange) Descriptor() (uintptr, bool) { return 0, false }

func (c copiedRange) Release() { c.store.copiedBytes.Add(-c.Size()) }

// copyRange releases r, and returns a Range of the same batches in memory.
func (s *Store) copyRange(r Range) (Range, error) {
	defer r.Ref.Release()
	data := make([]byte, r.Len)
	if _, err := r.File.ReadAt(data, r.Pos); err != nil {
		return Range{}, err
	}
	s.copiedBytes.Add(r.Len)
	c := copiedRange{bytes.NewReader(data), s}
	return Range{File: c, Len: r.Len, End: r.End, Ref: c}, nil
}
