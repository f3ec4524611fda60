package auth

import (
	"net/netip"
	"strings"
)

// sameHost compares addresses. ACLs written for Kafka spell IPv6 as Java does,
// 0:0:0:0:0:0:0:1 for ::1, and a denial must not miss for that.
func sameHost(a, b string) bool {
	if a == b || !strings.Contains(a, ":") || !strings.Contains(b, ":") {
		return a == b
	}
	x, errX := netip.ParseAddr(a)
	y, errY := netip.ParseAddr(b)
	return errX == nil && errY == nil && x == y
}
