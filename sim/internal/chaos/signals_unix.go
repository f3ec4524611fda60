//go:build unix

package chaos

import "syscall"

const (
	hasSignals   = true
	freezeSignal = syscall.SIGSTOP
	thawSignal   = syscall.SIGCONT
)
