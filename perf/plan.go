package perf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/kbench/kbench/engine/vfs"
	"github.com/kbench/kbench/perf/peers"
	"github.com/kbench/kbench/perf/suites"
)

// plan checks the options and chooses the workloads.
func (s *Session) plan() error {
	o := s.options
	switch {
	case len(o.Contestants) == 0:
		return errors.New("there is no contestant")
	case !(o.Scale > 0 && o.Scale <= 1e6):
		return fmt.Errorf("a scale of %v is not above 0 and up to a million", o.Scale)
	case o.Brokers < 1 || o.Brokers > 9:
		return fmt.Errorf("%d brokers are not 1 to 9", o.Brokers)
	}
	for i, c := range o.Contestants {
		if slices.ContainsFunc(o.Contestants[:i], func(other Contestant) bool { return other.name == c.name }) {
			return fmt.Errorf("two contestants are named %s", c.name)
		}
	}
	cases, err := choose(o.Suite, o.Cases)
	if err != nil {
		return err
	}
	for _, c := range cases {
		w, err := newWorkload(c, o)
		if err != nil {
			return fmt.Errorf("case %s: %w", c.Name, err)
		}
		if !o.Contestants[0].runs(w) {
			s.logf("leaving out %s, which needs a cluster of its own", c.Name)
			continue
		}
		s.workloads = append(s.workloads, w)
	}
	if len(s.workloads) == 0 {
		return errors.New("no case is left")
	}
	s.options.Contestants = slices.DeleteFunc(slices.Clone(o.Contestants), func(c Contestant) bool {
		return !slices.ContainsFunc(s.workloads, c.runs)
	})
	return nil
}

func choose(suite *suites.Suite, patterns []string) ([]suites.Case, error) {
	if len(patterns) == 0 {
		return suite.Cases, nil
	}
	var names []string
	for _, c := range suite.Cases {
		names = append(names, c.Name)
	}
	chosen := map[string]bool{}
	for _, pattern := range patterns {
		found := false
		for _, name := range names {
			if match, _ := path.Match(pattern, name); match {
				chosen[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%q matches none of the cases %v", pattern, names)
		}
	}
	return slices.DeleteFunc(slices.Clone(suite.Cases), func(c suites.Case) bool { return !chosen[c.Name] }), nil
}

// makeDir makes the session's folder, if the disk has room for the run.
func (s *Session) makeDir() (string, error) {
	parent := cmp.Or(s.options.DataDir, os.TempDir())
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	_, free, err := vfs.OS().Space(parent)
	if err != nil {
		return "", err
	}
	// Topics to consume stay for the whole run; others exist one at a time.
	var kept, passing float64
	for _, w := range s.workloads {
		if w.Kind == suites.Consume {
			kept += w.storedBytes() * float64(len(s.options.Contestants))
		} else {
			passing = max(passing, w.storedBytes())
		}
	}
	const headroomBytes = 256 << 20
	if needed := kept + passing + headroomBytes; needed > float64(free) {
		return "", fmt.Errorf("the run needs %.0f MB in %s, which has %d MB free; lower --scale or choose another --data-dir", needed/(1<<20), parent, free>>20)
	}
	return os.MkdirTemp(parent, "kbench-bench-")
}

func (s *Session) clusterConfig() peers.Config {
	overrides := map[string]string{}
	maps.Copy(overrides, s.options.Suite.Broker)
	maps.Copy(overrides, s.options.Overrides)
	return peers.Config{Nodes: s.options.Brokers, Dir: s.dir, Overrides: overrides}
}
