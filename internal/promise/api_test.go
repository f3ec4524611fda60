package promise_test

import (
	"io/fs"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/kbench/kbench/internal/promise"
)

const (
	modulePath = "github.com/kbench/kbench"
	moduleRoot = "../.."
)

func TestPromisedGoAPI(t *testing.T) {
	t.Parallel()
	promise.Check(t, "testdata/promised-api.txt", listAPI(load(t, publicPackages(t)...)))
}

// publicPackages walks the source itself, which also tells go test's cache that
// the result depends on it.
func publicPackages(t *testing.T) (patterns []string) {
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, dir := entry.Name(), filepath.ToSlash(filepath.Dir(path))
		modules, _ := filepath.Glob(filepath.Join(path, "go.mod")) // the pattern is well formed
		switch {
		case path == moduleRoot:
		case entry.IsDir() && (name[0] == '.' || name == "testdata" || name == "cmd" || name == "bin" || len(modules) > 0):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && !isInternal(dir):
			patterns = append(patterns, dir)
		}
		return nil
	})
	check(t, err)
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

func load(t *testing.T, patterns ...string) []*packages.Package {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes}
	// The types come from compiled packages, and go test has just compiled them.
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		config.BuildFlags = []string{"-race"}
	}
	loaded, err := packages.Load(config, patterns...)
	check(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.FailNow()
	}
	return loaded
}

func TestListingShowsWhatCallersCanDependOn(t *testing.T) {
	t.Parallel()
	const prefix = "internal/promise/testdata/example"
	got := listAPI(load(t, "./testdata/example"))
	for i := range got {
		got[i] = strings.ReplaceAll(got[i], prefix, "")
	}
	want := []string{
		".Alias is comparable", ".Alias struct", ".Alias.Field int `json:\"field\"`", ".Alias.Method (pointer) func(func(int)) /internal/hidden.Result",
		".Closed interface with unexported methods", ".Closed.Do func()",
		".Limit const untyped int = 7",
		".Make func(string, ...[]byte) (*.Alias, error)",
		".Open interface {Do func()}",
		".Outer is comparable", ".Outer struct", ".Outer.Inner .Alias", ".Outer.Promoted int",
		"/internal/hidden.Result struct", "/internal/hidden.Result.Values map[string]int",
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
