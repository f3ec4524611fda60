package auth

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbench/kbench/cluster/internal/meta"
	"github.com/kbench/kbench/internal/config"
)

const (
	topic = kmsg.ACLResourceTypeTopic
	read  = kmsg.ACLOperationRead
)

var ann = Client{Principal: "User:ann", Host: "::1"}

// parse reads topic ACLs such as "allow User:ann * read orders; deny User:* ::1 all ord...".
func parse(text string) (acls []meta.ACL) {
	for line := range strings.SplitSeq(text, ";") {
		f := strings.Fields(line)
		if len(f) == 0 {
			continue
		}
		acl := meta.ACL{Resource: topic, Pattern: literal, Principal: f[1], Host: f[2], Name: f[4]}
		acl.Permission, _ = kmsg.ParseACLPermissionType(f[0])
		acl.Operation, _ = kmsg.ParseACLOperation(f[3])
		if prefix, ok := strings.CutSuffix(acl.Name, "..."); ok {
			acl.Pattern, acl.Name = prefixed, prefix
		}
		acls = append(acls, acl)
	}
	return acls
}

func authorizerOf(acls []meta.ACL, allowIfNoACL bool) Authorizer {
	image := new(meta.Image).Apply(meta.Entry{Change: meta.Change{ACLs: acls}})
	return Authorizer{Settings: &config.AccessSettings{AllowIfNoACL: allowIfNoACL, SuperUsers: []string{"User:root"}}, ACLs: image.ACLs}
}

func TestWhatAnnMayDoToOrders(t *testing.T) {
	const everything = "READ WRITE CREATE DELETE ALTER DESCRIBE DESCRIBE_CONFIGS ALTER_CONFIGS"
	for _, c := range []struct {
		acls string
		open bool
		want string
	}{
		{"", false, ""},
		{"", true, everything},
		{"allow User:bob * read orders", true, ""},
		{"deny User:bob * read ord...", true, ""},
		{"allow User:bob * read other", true, everything},
		{"allow User:ann * read orders", false, "READ DESCRIBE"},
		{"allow User:ann * create *", false, "CREATE"},
		{"allow User:* * alterconfigs o...", false, "DESCRIBE_CONFIGS ALTER_CONFIGS"},
		{"allow User:ann * read *...; allow User:ann * read orders2...; allow Group:ann * read orders", false, ""},
		{"allow User:ann 127.0.0.9 read orders; allow User:ann 0:0:0:0:0:0:0:1 write orders", false, "WRITE DESCRIBE"},
		{"allow User:ann * all orders; deny User:* ::1 all o...", false, ""},
		{"allow User:ann * read orders; deny User:ann * read *", false, "DESCRIBE"},
		{"allow User:ann * read orders; deny User:ann * describe orders", false, "READ"},
	} {
		a := authorizerOf(parse(c.acls), c.open)
		var got []string
		for op := range kmsg.ACLOperation(16) {
			if a.Allowed(ann, topic, "orders")&(1<<op) != 0 {
				got = append(got, op.String())
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q, open %t: got %v, want %s", c.acls, c.open, got, c.want)
		}
		if !a.Allows(Client{Principal: "User:root", Host: "::1"}, read, topic, "orders") {
			t.Errorf("%q binds a super user", c.acls)
		}
	}
}

// TestTheSearchAgreesWithAScan also takes each set through changes and a snapshot.
func TestTheSearchAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	// No ACL has a z, so these cover the names that none mentions.
	stems := strings.Fields("* a b aa ab ba aab aba abb abab")
	names := []string{"z"}
	for _, stem := range stems {
		names = append(names, stem, stem+"z")
	}
	for range 600 {
		image, held := new(meta.Image), map[meta.ACL]bool{}
		for range 3 {
			var change meta.Change
			for _, acl := range image.ACLs {
				if random.IntN(4) == 0 {
					change.RemovedACLs = append(change.RemovedACLs, acl)
					delete(held, acl)
				}
			}
			for range random.IntN(5) {
				acl := parse(fmt.Sprintln(pick("allow", "allow", "deny"), pick("User:ann", "User:bob", "User:*"), "*", pick("read", "write"), pick(stems...)+pick("", "...")))[0]
				acl.Resource += kmsg.ACLResourceType(random.IntN(5) / 4)
				change.ACLs, held[acl] = append(change.ACLs, acl), true
			}
			image = image.Apply(meta.Entry{Change: change})
		}
		snapshot, err := meta.Decode[meta.Entry](meta.Encode(new(image.Snapshot())))
		a := authorizerOf(snapshot.Change.ACLs, random.IntN(2) == 0)
		if err != nil || len(a.ACLs) != len(held) || !slices.Equal(a.ACLs, image.ACLs) {
			t.Fatalf("the image has %v and its snapshot %v (%v), want %v", image.ACLs, a.ACLs, err, held)
		}
		some := false
		for _, name := range names {
			want := scan(held, name, a.Settings.AllowIfNoACL)
			if some = some || want; a.Allows(ann, read, topic, name) != want {
				t.Fatalf("reading %q under %v: want %t", name, a.ACLs, want)
			}
		}
		if a.AllowsAny(ann, read, topic) != some {
			t.Fatalf("reading any topic under %v: want %t", a.ACLs, some)
		}
	}
}

func scan(acls map[meta.ACL]bool, name string, open bool) bool {
	allowed := false
	for acl := range acls {
		if acl.Resource != topic || acl.Pattern == literal && acl.Name != name && acl.Name != "*" || acl.Pattern == prefixed && !strings.HasPrefix(name, acl.Name) {
			continue
		}
		if open = false; acl.Principal != "User:bob" && acl.Operation == read {
			if acl.Permission == kmsg.ACLPermissionTypeDeny {
				return false
			}
			allowed = true
		}
	}
	return allowed || open
}

func TestACheckAllocatesNothing(t *testing.T) {
	a := authorizerOf(parse("allow User:ann 0:0:0:0:0:0:0:1 read ord...; deny User:* 127.0.0.9 read *; allow User:bob * all orders"), false)
	allowed := false
	if n := testing.AllocsPerRun(100, func() { allowed = a.Allows(ann, read, topic, "orders") }); n != 0 || !allowed {
		t.Errorf("%v allocations, allowed %t", n, allowed)
	}
}

// The salt and the password are those of the example in RFC 7677.
func TestACredentialHasTheStandardKeys(t *testing.T) {
	salt, _ := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	salted, err := pbkdf2.Key(sha256.New, "pencil", salt, 4096, sha256.Size)
	c := ScramMechanismNamed("SCRAM-SHA-256").Credential(salt, salted, 4096)
	got := base64.StdEncoding.EncodeToString(c.StoredKey) + " " + base64.StdEncoding.EncodeToString(c.ServerKey)
	if want := "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY= wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}
