package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts the test binary on the PATH as kbench, so that tests run the
// real command in a process of its own without building it.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kbench": main})
}
