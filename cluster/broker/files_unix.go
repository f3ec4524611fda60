//go:build unix

package broker

import "syscall"

// maxOpenFiles gives the logs half of the process's descriptors and leaves the
// rest to connections. Zero means the engine's default.
func maxOpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur/2, 1<<16))
}
