//go:build interop

package report

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// browse returns the page's elements as Chromium has them once the script has
// run. KBENCH_CHROMIUM names another binary.
func browse(t *testing.T, d Dashboard, fragment string) string {
	dir := t.TempDir()
	page := url.URL{Scheme: "file", Path: filepath.Join(dir, "page.html"), Fragment: fragment}
	check(t, os.WriteFile(page.Path, []byte(written(t, d.WriteHTML)), 0o644))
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
	// The console has the script's errors, and any load that the page's policy blocked.
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		t.Fatalf("%v\n%s", err, &log)
	}
	return regexp.MustCompile(`(?s)<script.*?</script>`).ReplaceAllString(string(dom), "")
}

func TestDashboardInChromium(t *testing.T) {
	dom := browse(t, history(t, 1000), "run-1")
	contains(t, dom, "<title>kbench results</title>", "<h2>What changed</h2>", "<h2>History</h2>", "<h2>Side by side</h2>",
		"<h2>Latency</h2>", "<h2>Sweeps</h2>", "<h2>Simulator</h2>", `class="mark worse"`, ">c600</a>", "are not compared", "×2",
		">p99.9<", "18446744073709551615", "<h4>label</h4>&lt;/script&gt;&lt;img", "cores=2")
	if elements := strings.Count(dom, "</"); elements > 5000 || strings.Contains(dom, "<img") || strings.Contains(dom, "NaN") {
		t.Errorf("%d elements, with markup from a result or a NaN:\n%s", elements, dom)
	}
}

func TestEmptyDashboardInChromium(t *testing.T) {
	contains(t, browse(t, Dashboard{}, ""), "0 runs and 0 simulator campaigns")
}
