// Package build says which kbench this is.
package build

import (
	"cmp"
	"runtime/debug"
	"slices"

	"golang.org/x/mod/module"
)

const modulePath = "github.com/kbench/kbench"

// stamped is the release's version, which make dist sets with the linker's -X.
var stamped string

// Info identifies a build.
type Info struct {
	// Version is a tag, a pseudo-version as Go makes them, or "(devel)".
	Version string
	// Commit is a git hash, perhaps shortened, or "unknown".
	Commit string
}

// Read describes kbench in the running program, which may be somebody else's.
func Read() Info {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return describe(info, stamped)
}

func describe(info *debug.BuildInfo, stamped string) Info {
	var version, commit string
	for _, m := range slices.Concat(info.Deps, []*debug.Module{&info.Main}) {
		if m.Path == modulePath {
			version = cmp.Or(m.Replace, m).Version
		}
	}
	// go install MODULE@COMMIT has no repository to ask.
	if module.IsPseudoVersion(version) {
		commit, _ = module.PseudoVersionRev(version) // fails only for other versions
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" && info.Main.Path == modulePath {
			commit = setting.Value
		}
	}
	return Info{Version: cmp.Or(stamped, version, "(devel)"), Commit: cmp.Or(commit, "unknown")}
}
