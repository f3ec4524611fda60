package main

import (
	"os"
	"strings"
	"testing"
)

func TestAFailureIsShrunkSavedAndReplayed(t *testing.T) {
	t.Chdir(t.TempDir())
	out := expectRun(t, "sim run --disable-rule truncate-by-epoch --save small.yaml --html page.html", []int{1},
		"Invariant L3 breaks without truncate-by-epoch", "Shrunk from seed", "truncates from")
	_, replay, _ := strings.Cut(out, "saved; replay: kbench ")
	replay, _, _ = strings.Cut(replay, "\n")
	expectRun(t, replay, []int{1}, "fails L3")
	expectRun(t, "sim run small.yaml", []int{0})
	if page, err := os.ReadFile("page.html"); err != nil || !strings.Contains(string(page), "truncates from") {
		t.Errorf("the page lacks the story: %v", err)
	}
	expectRun(t, "sim run small.yaml --html ./small.yaml", []int{2}, "is the scenario itself")
}

func TestStoryFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, "sim run leader-crash-acks-1 --story", []int{0}, "Shrunk from seed 1", "LOST: ")
	if out := expectRun(t, "sim run leader-crash-acks-1 --story --shrink 0", []int{0}, "LOST: "); strings.Contains(out, "Shrunk") {
		t.Errorf("shrunk against the flag:\n%s", out)
	}
	expectRun(t, "sim run producer-crash --html missing/page.html", []int{1}, "missing")
	expectRun(t, "sim run --html same --save same", []int{2}, "the same file")
	expectRun(t, "sim bugs --html page.html", []int{2}, "the name of one bug")
}
