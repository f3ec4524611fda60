//go:build !unix

package broker

// maxOpenFiles leaves the number of open files to the engine's default.
func maxOpenFiles() int { return 0 }
