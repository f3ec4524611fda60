package authn

import (
	"crypto/sha256"
	"crypto/subtle"
	"strings"
)

// checkPlain reads the one token of RFC 4616. It compares digests, so that the
// time taken tells neither a password's length nor whether the user exists.
func (s *Server) checkPlain(x *Exchange, token string) (reply string, done bool, err error) {
	fields := strings.Split(token, "\x00")
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return "", false, errMalformed
	}
	actAs, given := fields[0], sha256.Sum256([]byte(fields[2]))
	x.User = fields[1]
	want, known := s.digests[x.User]
	switch {
	case subtle.ConstantTimeCompare(given[:], want[:]) == 0 || !known:
		return "", false, errCredentials
	case actAs != "" && actAs != x.User:
		return "", false, errImpersonate
	}
	return "", true, nil
}
