//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestGateFailsWhenHeadHasDroppedACase(t *testing.T) {
	head := filepath.Join(t.TempDir(), "head")
	if err := os.WriteFile(head, []byte("#!/bin/sh\nkbench \"$@\" | grep -v ' consume$'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("kbench", "gate", "--base", "kbench", "--head", head, "--out", t.TempDir())
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "missing from head's gate suite: consume.") {
		t.Fatalf("status %d:\n%s", cmd.ProcessState.ExitCode(), out)
	}
}
