//go:build !unix

package chaos

import "syscall"

// Check refuses every scenario here, so no signal is ever sent.
const (
	hasSignals   = false
	freezeSignal = syscall.Signal(0)
	thawSignal   = syscall.Signal(0)
)
