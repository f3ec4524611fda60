//go:build !(linux && (amd64 || arm64))

package vfs

func (f *osFile) WriteVecAt(buffers [][]byte, pos int64) error {
	for _, buffer := range buffers {
		if _, err := f.WriteAt(buffer, pos); err != nil {
			return err
		}
		pos += int64(len(buffer))
	}
	return nil
}

func (f *osFile) Hint(Hint, int64, int64) {}
func (f *osFile) CacheUnit() int64        { return 0 }
