package auth

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/meta"
)

// maxTextBytes bounds each of an ACL's name, principal and host.
const maxTextBytes = 1024

// CheckACL says why an ACL cannot be stored.
func CheckACL(acl meta.ACL) error {
	for _, text := range []string{acl.Name, acl.Principal, acl.Host} {
		if len(text) > maxTextBytes || !utf8.ValidString(text) {
			return fmt.Errorf("an ACL's name, principal and host are UTF-8 text of at most %d bytes each", maxTextBytes)
		}
	}
	switch {
	case acl.Resource < kmsg.ACLResourceTypeTopic || acl.Resource > kmsg.ACLResourceTypeUser:
		return fmt.Errorf("an ACL cannot have the resource type %d (%s)", acl.Resource, acl.Resource)
	case acl.Pattern != literal && acl.Pattern != prefixed:
		return fmt.Errorf("an ACL's pattern type is LITERAL or PREFIXED, not %s", acl.Pattern)
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > kmsg.ACLOperationDescribeTokens:
		return fmt.Errorf("an ACL cannot have the operation %d (%s)", acl.Operation, acl.Operation)
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		return fmt.Errorf("an ACL's permission type is ALLOW or DENY, not %s", acl.Permission)
	case acl.Name == "":
		return errors.New("the resource name is empty")
	case acl.Resource == kmsg.ACLResourceTypeCluster && acl.Name != ClusterName:
		return fmt.Errorf("the cluster's resource name is %s, not %q", ClusterName, acl.Name)
	case !strings.Contains(acl.Principal, ":"):
		return fmt.Errorf("%q is not a principal such as User:alice", acl.Principal)
	}
	return nil
}

// A Filter selects ACLs to list or to delete. A nil text matches every one.
type Filter kmsg.DeleteACLsRequestFilter

// Check refuses a filter with a code that Kafka does not define.
func (f *Filter) Check() error {
	known := kmsg.ACLResourceTypeAny <= f.ResourceType && f.ResourceType <= kmsg.ACLResourceTypeUser &&
		kmsg.ACLResourcePatternTypeAny <= f.ResourcePatternType && f.ResourcePatternType <= prefixed &&
		kmsg.ACLOperationAny <= f.Operation && f.Operation <= kmsg.ACLOperationDescribeTokens &&
		kmsg.ACLPermissionTypeAny <= f.PermissionType && f.PermissionType <= kmsg.ACLPermissionTypeAllow
	if !known {
		return errors.New("the filter has an unknown resource type, pattern type, operation or permission type")
	}
	return nil
}

// Matches reports whether the filter selects the ACL.
func (f *Filter) Matches(acl *meta.ACL) bool {
	return (f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == acl.Resource) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == acl.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == acl.Permission) &&
		(f.Principal == nil || *f.Principal == acl.Principal) &&
		(f.Host == nil || *f.Host == acl.Host) &&
		f.matchesPattern(acl)
}

// matchesPattern compares names exactly, except that the type MATCH asks for
// every pattern that applies to the named resource.
func (f *Filter) matchesPattern(acl *meta.ACL) bool {
	switch {
	case f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch:
		return (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType == acl.Pattern) &&
			(f.ResourceName == nil || *f.ResourceName == acl.Name)
	case f.ResourceName == nil:
		return true
	case acl.Pattern == prefixed:
		return strings.HasPrefix(*f.ResourceName, acl.Name)
	}
	return acl.Name == *f.ResourceName || acl.Name == wildcard
}
