package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/configuration.md")

const (
	referencePage   = "../../docs/configuration.md"
	referenceMarker = "<!-- The rest is generated: go test ./internal/config -update -->\n"
)

func TestReferencePageIsCurrent(t *testing.T) {
	saved, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, found := strings.Cut(strings.ReplaceAll(string(saved), "\r\n", "\n"), referenceMarker)
	if !found {
		t.Fatalf("%s lacks the line %s", referencePage, referenceMarker)
	}
	want := reference()
	if *update {
		if err := os.WriteFile(referencePage, []byte(prose+referenceMarker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Errorf("%s is out of date: run go test ./internal/config -update", referencePage)
	}
}

func TestDefaultsPassTheirChecks(t *testing.T) {
	for _, k := range table() {
		if k.fallback != "" {
			equal(t, k.name+" "+k.topic, k.validate(k.fallback), nil)
		}
	}
}

func reference() string {
	var page strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&page, "| %s |\n", strings.Join(cells, " | ")) }
	head := func(title string, cells ...string) {
		fmt.Fprintf(&page, "\n%s\n\n", title)
		row(cells...)
		fmt.Fprintf(&page, "%s|\n", strings.Repeat("|---", len(cells)))
	}
	page.WriteString("\n## Node settings\n")
	for _, s := range slices.Concat(brokerSections, transactionSections, securitySections, accessSections) {
		head("### "+s.title, "Key", "Values", "Default", "Meaning")
		for _, k := range s.keys {
			meaning := k.description()
			if k.dynamic {
				meaning += " Can change at run time."
			}
			if k.perListener {
				meaning += " Can be set per listener."
			}
			row(brokerNames(&k), values(&k), defaultOf(&k), meaning)
		}
	}
	page.WriteString("\n## Topic settings\n")
	for _, s := range topicSections {
		head("### "+s.title, "Topic key", "Key for all topics", "Values", "Default", "Meaning")
		for _, k := range s.keys {
			row(code(k.topic), brokerNames(&k), values(&k), defaultOf(&k), k.description())
		}
	}
	head("## Obsolete keys", "Key", "Instead")
	for _, name := range slices.Sorted(maps.Keys(successors)) {
		row(code(name), successors[name])
	}
	return page.String()
}

func code(text string) string {
	if text == "" {
		return "none"
	}
	return "`" + text + "`"
}

func brokerNames(k *key) string {
	names := code(k.name)
	for _, a := range k.aliases {
		names += ", " + code(a.name)
	}
	return names
}

func values(k *key) string {
	if k.check.words == "" {
		return k.kind.String()
	}
	return k.kind.String() + ", " + k.check.words
}

func defaultOf(k *key) string {
	if k.fallback == maxInt64 {
		return "no limit"
	}
	return code(k.fallback)
}
