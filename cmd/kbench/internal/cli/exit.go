// Package cli holds what every command shares: its exit statuses.
package cli

import (
	"errors"
	"fmt"
)

// A Status is a process exit status. Scripts rely on the numbers.
type Status int

// The exit statuses.
const (
	Done          Status = 0
	Failed        Status = 1 // records failed or lost, a short read, a regression, a broken invariant
	BadInput      Status = 2 // wrong usage, or a file or setting that cannot be used
	PermittedLoss Status = 3 // the simulator found a loss that the settings permit
	TooNoisy      Status = 4 // the gate could not tell
)

type statusError struct {
	error
	status Status
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus makes err end the process with the given status. It keeps nil.
func WithStatus(status Status, err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, status}
}

// Usage marks err as wrong usage or bad input. It keeps nil.
func Usage(err error) error { return WithStatus(BadInput, err) }

// Usagef is Usage of a formatted error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// StatusOf returns the exit status for a command's result.
func StatusOf(err error) Status {
	if err == nil {
		return Done
	}
	if marked, ok := errors.AsType[statusError](err); ok {
		return marked.status
	}
	return Failed
}
