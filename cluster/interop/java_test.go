package interop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kbench/kbench/perf/peers"
)

const toolsPackage = "org.apache.kafka.tools."

var referenceKafka = sync.OnceValues(func() (*peers.Kafka, error) {
	return peers.FetchKafka(context.Background(), peers.ReferenceKafka)
})

// javaCommand runs a class or a source file with Kafka on its class path.
func javaCommand(ctx context.Context, t *testing.T, class string, args ...string) *exec.Cmd {
	t.Helper()
	kafka, err := referenceKafka()
	check(t, err)
	cmd := kafka.Tool(ctx, class, args...)
	cmd.Args = slices.Insert(cmd.Args, 1, "-XX:+UseSerialGC")
	return cmd
}

// A toolHost is a JVM that runs Kafka's tools one after another, which saves
// each of them several seconds of loading classes.
type toolHost struct {
	cmd      *exec.Cmd
	requests io.Writer
	statuses *bufio.Reader
}

var host *toolHost

func startToolHost(t *testing.T) *toolHost {
	cmd := javaCommand(context.Background(), t, filepath.Join("testdata", "ToolHost.java")) // it outlives the test
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	check(t, err)
	statuses, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	h := &toolHost{cmd, requests, bufio.NewReader(statuses)}
	cleanups = append(cleanups, func() {
		h.kill()
		_ = cmd.Wait()
	})
	return h
}

func (h *toolHost) kill() { _ = h.cmd.Process.Kill() }

// javaTool runs the main method of one of Kafka's tools to its successful end,
// and returns what it printed.
func javaTool(t *testing.T, stdin, class string, args ...string) string {
	t.Helper()
	stdout, stderr, status := tryJavaTool(t, stdin, class, args...)
	if status != "0" {
		t.Fatalf("%s %v: exit status %s\n%s\n%s", class, args, status, lastLines(stdout), lastLines(stderr))
	}
	return stdout
}

func tryJavaTool(t *testing.T, stdin, class string, args ...string) (stdout, stderr, status string) {
	t.Helper()
	if host == nil {
		host = startToolHost(t)
	}
	defer time.AfterFunc(patience, host.kill).Stop()
	in, out, errs := writeFile(t, stdin), writeFile(t, ""), writeFile(t, "")
	_, err := fmt.Fprintln(host.requests, strings.Join(append([]string{in, out, errs, class}, args...), "\t"))
	if err == nil {
		status, err = host.statuses.ReadString('\n')
	}
	if err != nil {
		host, status = nil, fmt.Sprintf("unknown, as the JVM ended (%v)", err)
	}
	return readFile(t, out), readFile(t, errs), strings.TrimSpace(status)
}

var applicationClasspaths = map[string]string{}

// buildApplication compiles the class Application in a folder of testdata, and
// returns its class path.
func buildApplication(t *testing.T, name string) string {
	if applicationClasspaths[name] == "" {
		source, classes, list := filepath.Join("testdata", name), filepath.Join(scratch, name), filepath.Join(t.TempDir(), "classpath")
		run(t, exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", source, "dependency:build-classpath", "-Dmdep.outputFile="+list))
		jars := readFile(t, list)
		run(t, exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-cp", jars, "-d", classes, filepath.Join(source, "Application.java")))
		applicationClasspaths[name] = classes + string(os.PathListSeparator) + jars
	}
	return applicationClasspaths[name]
}
