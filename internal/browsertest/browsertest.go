// Package browsertest opens the pages that kbench writes in a real browser.
package browsertest

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Render returns a page's elements as Chromium has them once its scripts have
// run, and fails the test if anything reached the console. KBENCH_CHROMIUM names
// another binary.
func Render(t testing.TB, html, fragment string) string {
	t.Helper()
	dir := t.TempDir()
	page := url.URL{Scheme: "file", Path: filepath.Join(dir, "page.html"), Fragment: fragment}
	if err := os.WriteFile(page.Path, []byte(html), 0o644); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--enable-logging=stderr", "--dump-dom", page.String(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("KBENCH_CHROMIUM"), "chromium"), args...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	// The console has the scripts' errors, and any load that the page's policy blocked.
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("%v\n%s", err, &log)
	}
	return string(dom)
}
