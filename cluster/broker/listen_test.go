package broker

import (
	"strings"
	"testing"

	"github.com/kbench/kbench/internal/config"
)

func TestOnlyExposedListenersAreWarnedOf(t *testing.T) {
	plain, scram := []config.Mechanism{{Name: "PLAIN"}}, []config.Mechanism{{Name: "SCRAM-SHA-256"}}
	for _, test := range []struct {
		listener config.ListenerSecurity
		want     string
	}{
		{config.ListenerSecurity{Protocol: "PLAINTEXT"}, "no authentication"},
		{config.ListenerSecurity{Protocol: "SSL", TLS: map[string]string{"ssl.client.auth": "requested"}}, "no authentication"},
		{config.ListenerSecurity{Protocol: "SSL", TLS: map[string]string{"ssl.client.auth": "required"}}, ""},
		{config.ListenerSecurity{Protocol: "SASL_PLAINTEXT", Mechanisms: plain}, "in the clear"},
		{config.ListenerSecurity{Protocol: "SASL_PLAINTEXT", Mechanisms: scram}, ""},
		{config.ListenerSecurity{Protocol: "SASL_SSL", Mechanisms: plain}, ""},
	} {
		if got := exposure(&test.listener); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: warned %q, want %q", test.listener, got, test.want)
		}
	}
}
