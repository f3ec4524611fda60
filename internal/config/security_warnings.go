package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// securityWarnings tells an operator of the settings that look like protection
// and give less of it.
func (s *Server) securityWarnings() []string {
	warnings := slices.Concat(s.idleLayerWarnings(), s.certificateWarnings())
	if _, set := s.static["allow.everyone.if.no.acl.found"]; set && !s.Access.Enforced && !s.Access.AllowIfNoACL {
		warnings = append(warnings, "allow.everyone.if.no.acl.found has no effect: without authorizer.class.name, every client may do everything")
	}
	return warnings
}

func (s *Server) idleLayerWarnings() []string {
	return slices.Concat(
		s.idleLayer("ssl.", "SSL or SASL_SSL", (*ListenerSecurity).UsesTLS),
		s.idleLayer("sasl.", "SASL_PLAINTEXT or SASL_SSL", (*ListenerSecurity).UsesSASL))
}

// idleLayer finds the keys of TLS or of SASL that no listener uses.
func (s *Server) idleLayer(family, protocols string, uses func(*ListenerSecurity) bool) (warnings []string) {
	inUse := slices.ContainsFunc(slices.Collect(maps.Values(s.Security.Listeners)), uses)
	for _, name := range slices.Sorted(maps.Keys(s.static)) {
		listener, rest := cutListener(name)
		rest, _ = cutMechanism(rest)
		ofLayer := strings.HasPrefix(rest, family) || family == "sasl." && name == "java.security.auth.login.config"
		switch l := s.Security.Listeners[listener]; {
		case !ofLayer || s.static[name] == "":
		case !inUse:
			return []string{fmt.Sprintf("the %s* settings have no effect: no listener uses %s", family, protocols)}
		case listener != "" && l == nil:
			warnings = append(warnings, fmt.Sprintf("%s has no effect: this node has no listener %s", name, listener))
		case listener != "" && !uses(l):
			warnings = append(warnings, fmt.Sprintf("%s has no effect: listener %s uses %s", name, listener, l.Protocol))
		}
	}
	return warnings
}

func (s *Server) certificateWarnings() (warnings []string) {
	const key = "ssl.client.auth"
	asks := func(mode string) bool { return mode != "" && !strings.EqualFold(mode, "none") }
	for _, listener := range s.Listeners {
		l := s.Security.Listeners[listener.Name]
		switch mode, heeded := l.TLS[key]; {
		case l.UsesTLS() && !heeded && asks(s.static[key]):
			warnings = append(warnings, fmt.Sprintf("listener %s asks for no certificate: under SASL_SSL, only %s%s.%s counts", listener.Name, listenerPrefix, strings.ToLower(listener.Name), key))
		case asks(mode) && l.TLS["ssl.truststore.location"]+l.TLS["ssl.truststore.certificates"] == "":
			warnings = append(warnings, fmt.Sprintf("listener %s takes a client's certificate from any authority that the system trusts: set ssl.truststore.location", listener.Name))
		}
	}
	return warnings
}
