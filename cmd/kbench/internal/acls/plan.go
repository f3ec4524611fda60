// Package acls adds, removes and lists ACLs, and prints what kafka-acls does.
//
// Where that script would ignore a flag, and so grant less or remove more than
// was asked, a Selection is refused before anything is sent.
package acls

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

// A Selection is what a command line says.
type Selection struct {
	Topics, Groups, TransactionalIDs, Tokens, Users []string
	Cluster                                         bool
	PatternType                                     string

	Allow, Deny                    Clients
	Operations                     []string
	Producer, Consumer, Idempotent bool
}

// Clients are principals, each from any of some hosts.
type Clients struct{ Principals, Hosts []string }

// A Plan is resource patterns, each with the entries that were named for it.
type Plan []rule

type rule struct {
	pattern pattern
	entries []entry
}

type pattern struct {
	resource kmsg.ACLResourceType
	name     string
	kind     kmsg.ACLResourcePatternType
}

func (p pattern) String() string {
	return fmt.Sprintf("ResourcePattern(resourceType=%s, name=%s, patternType=%s)", p.resource, p.name, p.kind)
}

type entry struct {
	principal, host string
	operation       kmsg.ACLOperation
	permission      kmsg.ACLPermissionType
}

func (e entry) String() string {
	return fmt.Sprintf("(principal=%s, host=%s, operation=%s, permissionType=%s)", e.principal, e.host, e.operation, e.permission)
}

const (
	topic           = kmsg.ACLResourceTypeTopic
	group           = kmsg.ACLResourceTypeGroup
	cluster         = kmsg.ACLResourceTypeCluster
	transactionalID = kmsg.ACLResourceTypeTransactionalId
)

type operationsByResource map[kmsg.ACLResourceType][]string

var (
	applicable = operationsByResource{
		topic:                               {"All", "Read", "Write", "Create", "Delete", "Alter", "Describe", "DescribeConfigs", "AlterConfigs"},
		group:                               {"All", "Read", "Delete", "Describe", "DescribeConfigs", "AlterConfigs"},
		cluster:                             {"All", "Create", "Alter", "Describe", "ClusterAction", "DescribeConfigs", "AlterConfigs", "IdempotentWrite"},
		transactionalID:                     {"All", "Write", "Describe"},
		kmsg.ACLResourceTypeDelegationToken: {"All", "Describe"},
		kmsg.ACLResourceTypeUser:            {"All", "CreateTokens", "DescribeTokens"},
	}
	ofProducer = operationsByResource{topic: {"Write", "Describe", "Create"}, transactionalID: {"Write", "Describe"}}
	ofConsumer = operationsByResource{topic: {"Read", "Describe"}, group: {"Read"}}
)

// Plan checks the selection and spells it out.
func (s Selection) Plan() (Plan, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	patterns, err := s.patterns()
	if err != nil {
		return nil, err
	}
	var plan Plan
	for _, p := range patterns {
		operations, err := s.operationsOn(p.resource)
		if err != nil {
			return nil, err
		}
		entries := slices.Concat(s.Allow.entries(kmsg.ACLPermissionTypeAllow, operations), s.Deny.entries(kmsg.ACLPermissionTypeDeny, operations))
		plan = append(plan, rule{p, distinct(entries)})
	}
	return plan, nil
}

func (s Selection) check() error {
	role := s.Producer || s.Consumer
	switch {
	case len(s.Allow.Hosts) > 0 && len(s.Allow.Principals) == 0:
		return cli.Usagef("--allow-host needs --allow-principal")
	case len(s.Deny.Hosts) > 0 && len(s.Deny.Principals) == 0:
		return cli.Usagef("--deny-host needs --deny-principal")
	case role && len(s.Operations)+len(s.Deny.Principals) > 0:
		return cli.Usagef("--producer and --consumer go with neither --operation nor --deny-principal")
	case (role || len(s.Operations) > 0) && len(s.Allow.Principals)+len(s.Deny.Principals) == 0:
		return cli.Usagef("--operation, --producer and --consumer need --allow-principal or --deny-principal")
	case role && len(s.Topics) == 0:
		return cli.Usagef("--producer and --consumer need --topic")
	case s.Consumer && len(s.Groups) == 0:
		return cli.Usagef("--consumer needs --group")
	case s.Idempotent && !s.Producer:
		return cli.Usagef("--idempotent needs --producer")
	case slices.ContainsFunc(slices.Concat(s.Allow.Hosts, s.Deny.Hosts), blank):
		return cli.Usagef("a host is empty")
	}
	return CheckPrincipals(slices.Concat(s.Allow.Principals, s.Deny.Principals))
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// CheckPrincipals refuses a principal that lacks its type or its name.
func CheckPrincipals(principals []string) error {
	for _, principal := range principals {
		if kind, name, _ := strings.Cut(principal, ":"); blank(kind) || blank(name) {
			return cli.Usagef("%q is not a principal such as User:alice", principal)
		}
	}
	return nil
}

func (s Selection) patterns() ([]pattern, error) {
	kind, err := kmsg.ParseACLResourcePatternType(s.PatternType)
	if err != nil {
		return nil, cli.Usagef("--resource-pattern-type is literal, prefixed, any or match, not %q", s.PatternType)
	}
	var patterns []pattern
	for _, named := range []struct {
		resource kmsg.ACLResourceType
		names    []string
	}{
		{topic, s.Topics}, {group, s.Groups}, {transactionalID, s.TransactionalIDs},
		{kmsg.ACLResourceTypeDelegationToken, s.Tokens}, {kmsg.ACLResourceTypeUser, s.Users},
	} {
		for _, name := range named.names {
			if blank(name) {
				return nil, cli.Usagef("the name of a %s resource is empty", named.resource)
			}
			patterns = append(patterns, pattern{named.resource, strings.TrimSpace(name), kind})
		}
	}
	if s.Cluster || s.Idempotent {
		patterns = append(patterns, pattern{cluster, "kafka-cluster", kmsg.ACLResourcePatternTypeLiteral})
	}
	return distinct(patterns), nil
}

func (s Selection) operationsOn(resource kmsg.ACLResourceType) (operations []kmsg.ACLOperation, _ error) {
	names := slices.Clone(s.Operations)
	if s.Producer {
		names = append(names, ofProducer[resource]...)
	}
	if s.Consumer {
		names = append(names, ofConsumer[resource]...)
	}
	switch {
	case s.Idempotent && resource == cluster:
		names = []string{"IdempotentWrite"}
	case len(names) > 0:
	case s.Producer || s.Consumer:
		return nil, cli.Usagef("this role has no operation on a %s resource", resource)
	default:
		names = []string{"All"}
	}
	for _, name := range names {
		op, err := kmsg.ParseACLOperation(strings.TrimSpace(name))
		if err != nil || !slices.ContainsFunc(applicable[resource], func(known string) bool {
			return strings.EqualFold(known, strings.ReplaceAll(op.String(), "_", ""))
		}) {
			return nil, cli.Usagef("%q is not an operation on a %s resource, which has %s", name, resource, strings.Join(applicable[resource], ", "))
		}
		operations = append(operations, op)
	}
	return operations, nil
}

func (c Clients) entries(permission kmsg.ACLPermissionType, operations []kmsg.ACLOperation) (entries []entry) {
	if len(c.Hosts) == 0 {
		c.Hosts = []string{"*"}
	}
	for _, principal := range c.Principals {
		for _, host := range c.Hosts {
			for _, op := range operations {
				entries = append(entries, entry{strings.TrimSpace(principal), strings.TrimSpace(host), op, permission})
			}
		}
	}
	return entries
}

func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// CheckForAdding refuses a plan that does not spell out whole ACLs.
func (p Plan) CheckForAdding() error {
	for _, r := range p {
		if kind := r.pattern.kind; kind != kmsg.ACLResourcePatternTypeLiteral && kind != kmsg.ACLResourcePatternTypePrefixed {
			return cli.Usagef("--add needs --resource-pattern-type literal or prefixed")
		}
		if len(r.entries) == 0 {
			return cli.Usagef("--add needs --allow-principal or --deny-principal")
		}
	}
	return nil
}
