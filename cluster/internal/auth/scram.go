package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"slices"

	"github.com/kbench/kbench/cluster/internal/meta"
)

// A ScramMechanism is a mechanism's number in the admin APIs.
type ScramMechanism int8

var scramNames = []string{1: "SCRAM-SHA-256", 2: "SCRAM-SHA-512"}

var scramHashes = []func() hash.Hash{1: sha256.New, 2: sha512.New}

// ScramMechanismNamed returns the number of a stored credential's mechanism.
func ScramMechanismNamed(name string) ScramMechanism {
	return ScramMechanism(slices.Index(scramNames, name))
}

// Name returns the mechanism's name in SASL, if there is such a mechanism.
func (m ScramMechanism) Name() (string, bool) {
	if m < 1 || int(m) >= len(scramNames) {
		return "", false
	}
	return scramNames[m], true
}

// Credential derives what a server keeps (RFC 5802, section 3). Unlike the
// salted password, it does not let its reader log in. The mechanism has a Name.
func (m ScramMechanism) Credential(salt, saltedPassword []byte, iterations int32) meta.ScramCredential {
	key := func(label string) []byte {
		mac := hmac.New(scramHashes[m], saltedPassword)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored := scramHashes[m]()
	stored.Write(key("Client Key"))
	return meta.ScramCredential{Salt: salt, StoredKey: stored.Sum(nil), ServerKey: key("Server Key"), Iterations: iterations}
}
