package segment

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kbench/kbench/engine/record"
)

// The endings of the files that are named by an offset.
const (
	LogExtension      = ".log"
	OffsetExtension   = ".index"
	TimeExtension     = ".timeindex"
	AbortExtension    = ".txnindex"
	SnapshotExtension = ".snapshot"
)

// Extensions lists the endings of a segment's files.
var Extensions = [...]string{LogExtension, OffsetExtension, TimeExtension, AbortExtension}

const (
	offsetDigits = 20
	stagedSuffix = ".cleaned"
)

// A Name is the name of a file that belongs to an offset.
type Name struct {
	Base      record.Offset
	Extension string
	// Pass, unless zero, is the compaction that wrote the file, which has yet to
	// take the place of the one that it replaces.
	Pass uint64
}

func (n Name) String() string {
	name := fmt.Sprintf("%0*d%s", offsetDigits, n.Base, n.Extension)
	if n.Pass != 0 {
		name += "." + strconv.FormatUint(n.Pass, 10) + stagedSuffix
	}
	return name
}

// ParseName is the inverse of String. It refuses any other name.
func ParseName(name string) (Name, bool) {
	digits, rest, _ := strings.Cut(name, ".")
	extension, staging, _ := strings.Cut(rest, ".")
	// What does not parse cannot print as the same name.
	base, _ := strconv.ParseUint(digits, 10, 63)
	pass, _ := strconv.ParseUint(strings.TrimSuffix(staging, stagedSuffix), 10, 64)
	n := Name{record.Offset(base), "." + extension, pass}
	switch n.Extension {
	case LogExtension, OffsetExtension, TimeExtension, AbortExtension, SnapshotExtension:
		return n, n.String() == name
	}
	return Name{}, false
}
