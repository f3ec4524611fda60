package authn

import (
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	const name = "CN=Ann,OU=Shop,O=A/B"
	for text, want := range map[string]string{
		"":                                    name,
		"DEFAULT":                             name,
		"RULE:^CN=(.*?),OU=(.*?),.*$/$1@$2/L": "ann@shop",
		"RULE:CN=Ann/part/ ,\n RULE:CN=(\\w+).*/$1_x/U,DEFAULT": "ANN_X",
		"RULE:CN=Bob.*/bob/,DEFAULT":                            name,
		`RULE:.*O=A\/(B)/a\/$10\$$2/`:                           "a/B0$$2",
		"RULE:CN=(?<cn>[^,]{1,9}),.*/${cn}/":                    "Ann",
		"RULE:CN=Bob.*/bob/":                                    "none of ssl.principal.mapping.rules matches",
		"RULE:(.*)/${cn}/":                                      "no group ${cn}",
		"RULE:(?=a)/b/":                                         "without look-around",
		"RULE:a/b":                                              "is not DEFAULT or RULE",
		"DEFAULT DEFAULT":                                       "is not DEFAULT or RULE",
	} {
		rules, err := ParseRules(text)
		got := ""
		if err == nil {
			got, err = rules.Apply(name)
		}
		if got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:^CN=(?<a>.*?),O=\/$/$1\$${a}/L, DEFAULT`, "CN=a,O=/")
	f.Fuzz(func(t *testing.T, text, name string) {
		rules, err := ParseRules(text)
		if err != nil {
			return
		}
		got, err := rules.Apply(name)
		withDefault, _ := append(rules, rule{}).Apply(name)
		if err == nil && withDefault != got || err != nil && withDefault != name {
			t.Fatalf("got %q and %v, but %q with DEFAULT after the rules", got, err, withDefault)
		}
	})
}
