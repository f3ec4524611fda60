package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kbench/kbench/internal/rules"
	"github.com/kbench/kbench/sim/internal/check"
)

// A protocol is kbench's own, or kbench's with the rules off that some versions
// of Kafka lack.
type protocol struct {
	name, about string
	off         []rules.Rule
	// lacks names the invariants that it does not promise.
	lacks string
}

var protocols = []protocol{
	{"kbench", "kbench's own protocol", nil, ""},
	{
		"kafka-before-3.7", "an approximation of Kafka before 3.7",
		[]rules.Rule{rules.RecoverByLog, rules.EligibleLeaders, rules.HoldHWUnderMinISR}, "E4 I2 E1 E3 H2",
	},
	{"kafka-3.7", "an approximation of Kafka from 3.7, without eligible leaders", []rules.Rule{rules.RecoverByLog, rules.EligibleLeaders}, "E4 I2 E1 E3"},
	{"kafka-elr", "an approximation of Kafka with eligible leaders", []rules.Rule{rules.RecoverByLog}, "E4"},
}

// RuleSets returns the names that Options.Rules takes. The first is the default.
func RuleSets() (names []string) {
	for _, p := range protocols {
		names = append(names, p.name)
	}
	return names
}

func protocolNamed(name string) (protocol, error) {
	i := slices.Index(RuleSets(), name)
	if i < 0 {
		return protocol{}, fmt.Errorf("there are no rules %q; choose from %s", name, strings.Join(RuleSets(), ", "))
	}
	return protocols[i], nil
}

func (p protocol) rules() (set rules.Rules) {
	for _, rule := range p.off {
		set = set.Without(rule)
	}
	return set
}

func (p protocol) invariants() []string {
	return slices.DeleteFunc(slices.Clone(check.Invariants), func(name string) bool { return slices.Contains(strings.Fields(p.lacks), name) })
}

func (p protocol) remark() string {
	return fmt.Sprintf("Rules: %s, %s. This runs kbench's code, not Kafka's.", p.name, p.about)
}
