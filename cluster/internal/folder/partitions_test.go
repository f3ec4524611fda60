package folder

import (
	"errors"
	"testing"

	"github.com/kbench/kbench/engine/vfs"
)

func TestTrashIsDeletedOnlyWhileTheFolderIsLocked(t *testing.T) {
	disk := vfs.NewMem(1)
	open := func() *Folder {
		f, err := Open(disk, "/data", 1, func() uint64 { return 7 })
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	trashAfter := func(errs ...error) int {
		names, err := disk.List("/data/" + trashName)
		if err = errors.Join(append(errs, err)...); err != nil {
			t.Fatal(err)
		}
		return len(names)
	}
	f := open()
	if n := trashAfter(disk.MkdirAll("/data/t-0"), f.Discard("t-0"), f.Close(0), f.EmptyTrash()); n != 1 {
		t.Errorf("after Close the trash holds %d folders, want 1", n)
	}
	if n := trashAfter(open().EmptyTrash()); n != 0 {
		t.Errorf("the next run leaves %d folders in the trash", n)
	}
}
