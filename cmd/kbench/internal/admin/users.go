package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cmd/kbench/internal/cli"
)

// A mistyped setting may have a password in any part, so no message here shows one.

var scramMechanisms = map[string]kadm.ScramMechanism{"SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512}

// ErrCredentialForm says how a user's settings are written.
var ErrCredentialForm = cli.Usagef("a user's settings are SCRAM-SHA-256 and SCRAM-SHA-512, each set as in 'SCRAM-SHA-256=[iterations=8192,password=secret]' with or without the iterations")

var credentialForm = regexp.MustCompile(`(?s)^(?:iterations=(\d+),\s*)?password=(.+)$`)

// Kafka's range. Hashing takes time, so more is refused here and not by the broker.
const minIterations, maxIterations = 4096, 16384

// A UserChange is the SCRAM credentials to set and remove for one user.
type UserChange struct {
	user   string
	set    []kadm.UpsertSCRAM
	remove []kadm.DeleteSCRAM
}

// ParseUserChange reads settings whose keys are mechanisms.
func ParseUserChange(user string, set map[string]string, remove []string) (UserChange, error) {
	change := UserChange{user: user}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		value := strings.TrimSpace(set[key])
		if inner, bracketed := strings.CutPrefix(value, "["); bracketed { // as in a file
			value = strings.TrimSuffix(inner, "]")
		}
		parts := credentialForm.FindStringSubmatch(value)
		// Iterations after the password would silently become part of it.
		if scramMechanisms[key] == 0 || parts == nil || strings.Contains(strings.ReplaceAll(parts[2], " ", ""), ",iterations=") {
			return change, ErrCredentialForm
		}
		iterations, err := strconv.Atoi(cmp.Or(parts[1], strconv.Itoa(minIterations)))
		if err != nil || iterations < minIterations || iterations > maxIterations {
			return change, cli.Usagef("%s takes %d to %d iterations", key, minIterations, maxIterations)
		}
		change.set = append(change.set, kadm.UpsertSCRAM{User: user, Mechanism: scramMechanisms[key], Iterations: int32(iterations), Password: parts[2]})
	}
	for _, key := range remove {
		if scramMechanisms[key] == 0 {
			return change, ErrCredentialForm
		}
		if _, both := set[key]; both {
			return change, cli.Usagef("%s is both added and deleted", key)
		}
		change.remove = append(change.remove, kadm.DeleteSCRAM{User: user, Mechanism: scramMechanisms[key]})
	}
	return change, nil
}

// AlterUser sends a request for each credential, since a broker takes only one
// for a user. New ones go first, so that a failure locks nobody out.
func (c Cluster) AlterUser(ctx context.Context, change UserChange) error {
	alter := func(mechanism kadm.ScramMechanism, remove []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
		results, err := c.Admin.AlterUserSCRAMs(ctx, remove, set)
		result := results[change.user]
		return Explain(fmt.Sprintf("%s of user %s", mechanism, change.user), cmp.Or(err, result.Err), result.ErrMessage)
	}
	for _, credential := range change.set {
		if err := alter(credential.Mechanism, nil, []kadm.UpsertSCRAM{credential}); err != nil {
			return err
		}
	}
	for _, credential := range change.remove {
		if err := alter(credential.Mechanism, []kadm.DeleteSCRAM{credential}, nil); err != nil {
			return err
		}
	}
	c.Printf("Completed updating config for user %s.\n", change.user)
	return nil
}

// DescribeUsers prints the mechanisms of a user, or with no name those of all.
func (c Cluster) DescribeUsers(ctx context.Context, name string) error {
	req := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	if name != "" {
		req.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}}
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	slices.SortFunc(resp.Results, func(a, b kmsg.DescribeUserSCRAMCredentialsResponseResult) int { return cmp.Compare(a.User, b.User) })
	for _, user := range resp.Results {
		if user.ErrorCode == kerr.ResourceNotFound.Code {
			fmt.Fprintf(c.Stderr, "Warning: user %s has no SCRAM credential\n", user.User)
			continue
		}
		if user.ErrorCode != 0 {
			return Explain("user "+user.User, kerr.ErrorForCode(user.ErrorCode), Text(user.ErrorMessage))
		}
		var credentials []string
		for _, info := range user.CredentialInfos {
			credentials = append(credentials, fmt.Sprintf("%s=iterations=%d", kadm.ScramMechanism(info.Mechanism), info.Iterations))
		}
		slices.Sort(credentials)
		c.Printf("SCRAM credential configs for user-principal '%s' are %s\n", user.User, strings.Join(credentials, ", "))
	}
	return Explain("describing users", kerr.ErrorForCode(resp.ErrorCode), Text(resp.ErrorMessage))
}
