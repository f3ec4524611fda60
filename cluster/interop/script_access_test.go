package interop

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/wiretest"
)

func manageACLs(c *conversation) {
	principal := "User:" + c.name("alice")
	create := func(what string, change func(*kmsg.CreateACLsRequestCreation)) {
		acl := kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "orders", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: principal, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		change(&acl)
		c.ask(what, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{acl}})
	}
	type acl = kmsg.CreateACLsRequestCreation
	create("a topic", func(*acl) {})
	create("a topic, repeated", func(*acl) {})
	create("a prefix", func(a *acl) { a.ResourceName, a.ResourcePatternType = "ord", kmsg.ACLResourcePatternTypePrefixed })
	create("a denial of all topics", func(a *acl) { a.ResourceName, a.PermissionType = "*", kmsg.ACLPermissionTypeDeny })
	create("a group from a host", func(a *acl) {
		a.ResourceType, a.ResourceName, a.Host = kmsg.ACLResourceTypeGroup, "billing", "127.0.0.2"
	})
	create("no name", func(a *acl) { a.ResourceName = "" })
	create("a cluster of another name", func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeCluster })
	create("a principal of no type", func(a *acl) { a.Principal = "alice" })
	create("any operation", func(a *acl) { a.Operation = kmsg.ACLOperationAny })
	create("a pattern that only filters have", func(a *acl) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch })
	c.settle()

	describe := func(what string, name *string, pattern kmsg.ACLResourcePatternType) {
		c.ask(what, &kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourceName: name, ResourcePatternType: pattern,
			Principal: &principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		})
	}
	describe("all", nil, kmsg.ACLResourcePatternTypeAny)
	describe("by name", new("orders"), kmsg.ACLResourcePatternTypeLiteral)
	describe("that match", new("orders"), kmsg.ACLResourcePatternTypeMatch)
	for _, what := range []string{"that allow", "that are gone"} {
		c.ask(what, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: new("orders"), ResourcePatternType: kmsg.ACLResourcePatternTypeMatch,
			Principal: &principal, Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}})
		c.settle()
	}
	describe("that are left", nil, kmsg.ACLResourcePatternTypeAny)
}

func manageUsers(c *conversation) {
	const sha256, sha512 = 1, 2
	user := c.name("alice")
	type upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	set := func(what string, change func(*upsertion)) {
		u := upsertion{Name: user, Mechanism: sha256, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: bytes.Repeat([]byte{7}, 32)}
		c.ask(what, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []upsertion{*wiretest.With(&u, change)}})
	}
	remove := func(what string, mechanism int8) {
		c.ask(what, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}})
	}
	describe := func(what string, users ...string) {
		c.settle()
		req := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
		for _, name := range users {
			req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
		}
		c.ask(what, req)
	}
	set("a user", func(*upsertion) {})
	set("no name", func(u *upsertion) { u.Name = "" })
	set("an unknown mechanism", func(u *upsertion) { u.Mechanism = 9 })
	set("few iterations", func(u *upsertion) { u.Iterations = 100 })
	set("many iterations", func(u *upsertion) { u.Iterations = 1 << 20 })
	describe("all")
	c.ask("of all users", &kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", MatchType: kmsg.QuotasMatchTypeAny}}})
	describe("a user and a stranger", user, "stranger")
	describe("a user twice", user, user)
	remove("a credential that is not there", sha512)
	remove("a credential", sha256)
	describe("a removed user", user)
}

func authenticateWithoutSASL(c *conversation) {
	c.ask("on a plain listener", &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	c.ask("on a plain listener", &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00secret")})
}
