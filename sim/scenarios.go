package sim

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/kbench/kbench/internal/config"
	"github.com/kbench/kbench/sim/internal/scenario"
)

//go:embed scenarios
var builtIn embed.FS

// A Scenario is an entry in the list of built-in scenarios.
type Scenario struct {
	Name, Profile, About string
}

// Scenarios lists the built-in scenarios.
func Scenarios() ([]Scenario, error) {
	var list []Scenario
	for _, name := range builtInNames() {
		s, err := load(name)
		if err != nil {
			return nil, err
		}
		list = append(list, Scenario{name, string(s.Profile), strings.Join(strings.Fields(s.About), " ")})
	}
	return list, nil
}

func builtInNames() (names []string) {
	for _, pattern := range []string{"scenarios/*.yaml", "scenarios/*/*.yaml"} {
		files, _ := fs.Glob(builtIn, pattern) // fails only for a bad pattern
		for _, file := range files {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(file, "scenarios/"), ".yaml"))
		}
	}
	return names
}

// load reads a built-in scenario or, if there is none of that name, a file.
func load(name string) (*scenario.Scenario, error) {
	data, err := builtIn.ReadFile(path.Join("scenarios", name+".yaml"))
	if err != nil {
		data, err = readFile(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if suggestion, ok := config.Suggest(name, builtInNames()); ok {
			return nil, fmt.Errorf("there is no scenario or file %q; did you mean %q?", name, suggestion)
		}
		return nil, fmt.Errorf("there is no scenario or file %q; 'kbench sim list' names the built-in ones", name)
	} else if err != nil {
		return nil, err
	}
	s, err := scenario.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func readFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, scenario.MaxFileBytes+1))
	return data, errors.Join(err, f.Close())
}
