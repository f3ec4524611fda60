package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestSimScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/sim",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": scriptStatus},
	})
}
