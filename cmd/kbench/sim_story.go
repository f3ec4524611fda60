package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
	"github.com/kbench/kbench/sim"
)

// storyFlags are those of the commands that can tell a run.
type storyFlags struct {
	print              bool
	htmlPath, savePath string
	shrinkRuns         uint
}

func (f *storyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.print, "story", false, "shrink the first run that fails or loses records, and print its timeline")
	flags.StringVar(&f.htmlPath, "html", "", "also write that story to this `file`, as a page to step through")
	flags.StringVar(&f.savePath, "save", "", "also write the shrunk scenario to this `file`")
	flags.UintVar(&f.shrinkRuns, "shrink", 600, "the most `runs` to spend on shrinking; 0 tells the run as it is")
}

func (f *storyFlags) writesFiles() bool { return f.htmlPath != "" || f.savePath != "" }

// check refuses to write over the scenario that is being run, or twice to one file.
func (f *storyFlags) check(scenario string) error {
	if f.htmlPath != "" && filepath.Clean(f.htmlPath) == filepath.Clean(f.savePath) {
		return cli.Usagef("--html and --save name the same file")
	}
	source, _ := os.Stat(scenario) // nil for a built-in one
	for _, path := range []string{f.htmlPath, f.savePath} {
		if target, err := os.Stat(path); err == nil && os.SameFile(source, target) {
			return cli.Usagef("%s is the scenario itself; choose another file to write", path)
		}
	}
	return nil
}

// tell prints and writes what was asked for about one seed of a campaign.
func (f *storyFlags) tell(cmd *cobra.Command, opts sim.Options, seed uint64) error {
	if !f.print && !f.writesFiles() {
		return nil
	}
	opts.FirstSeed = seed
	campaign, err := sim.New(opts)
	if err != nil {
		return err
	}
	story, err := campaign.Tell(cmd.Context(), sim.StoryOptions{Seed: seed, ShrinkRuns: int(min(f.shrinkRuns, math.MaxInt32))})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	err = story.WriteText(out)
	if f.htmlPath != "" {
		var page bytes.Buffer
		err = errors.Join(err, story.WriteHTML(&page), os.WriteFile(f.htmlPath, page.Bytes(), 0o666))
	}
	if f.savePath != "" {
		err = errors.Join(err, f.save(out, story, opts))
	}
	fmt.Fprintln(out)
	return err
}

// save heads the file with the command that replays it, since the seed and the
// rules are no part of a scenario.
func (f *storyFlags) save(out io.Writer, story *sim.Story, opts sim.Options) error {
	file, err := story.ScenarioFile()
	if err != nil {
		return err
	}
	replay := replayCommand(sim.Options{Scenario: f.savePath, DisabledRules: opts.DisabledRules, Only: opts.Only}, story.Seed)
	heading := "# " + strings.Join(strings.Fields(replay), " ") + "\n"
	if err := os.WriteFile(f.savePath, append([]byte(heading), file...), 0o666); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "saved; replay: %s\n", replay)
	return err
}
