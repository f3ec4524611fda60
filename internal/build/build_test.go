package build

import (
	"runtime/debug"
	"testing"
)

func TestEachWayOfBuildingIsDescribed(t *testing.T) {
	const pseudo = "v0.0.0-20260102030405-0123456789ab"
	ours := func(version string) debug.Module { return debug.Module{Path: modulePath, Version: version} }
	inGit := []debug.BuildSetting{{Key: "vcs.revision", Value: "cafe"}}
	theirs := debug.Module{Path: "example.com/shop", Version: "v9.0.0"}
	for name, c := range map[string]struct {
		info    debug.BuildInfo
		stamped string
		want    Info
	}{
		"release archive":      {debug.BuildInfo{Main: ours(pseudo), Settings: inGit}, "v1.2.0", Info{"v1.2.0", "cafe"}},
		"build in a clone":     {debug.BuildInfo{Main: ours(pseudo + "+dirty"), Settings: inGit}, "", Info{pseudo + "+dirty", "cafe"}},
		"install of a tag":     {debug.BuildInfo{Main: ours("v1.2.0")}, "", Info{"v1.2.0", "unknown"}},
		"install of a commit":  {debug.BuildInfo{Main: ours(pseudo)}, "", Info{pseudo, "0123456789ab"}},
		"no build information": {debug.BuildInfo{}, "", Info{"(devel)", "unknown"}},
		"inside another program": {
			debug.BuildInfo{Main: theirs, Deps: []*debug.Module{new(ours("v1.2.0"))}, Settings: inGit}, "", Info{"v1.2.0", "unknown"},
		},
	} {
		if got := describe(&c.info, c.stamped); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}
