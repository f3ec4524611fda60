package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kbench/kbench/cluster/broker"
	"github.com/kbench/kbench/internal/security/securitytest"
)

// startSecuredBroker starts a broker that wants a client certificate and, under
// SASL_SSL, the password of ann.
func startSecuredBroker(t *testing.T, authority *securitytest.Authority, protocol string) string {
	props := authority.Server("broker").Properties()
	maps.Copy(props, toolBrokerSettings)
	maps.Copy(props, map[string]string{
		"listeners": protocol + "://127.0.0.1:0", "log.dirs": t.TempDir(), "transaction.state.log.num.partitions": "1",
		"super.users": "User:ann;User:CN=ann",
		"listener.name." + strings.ToLower(protocol) + ".ssl.client.auth": "required",
	})
	if protocol == "SASL_SSL" {
		props["sasl.enabled.mechanisms"] = "SCRAM-SHA-512"
		props["sasl.jaas.config"] = `org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="x" user_ann="hunter2";`
	}
	b, err := broker.Start(t.Context(), broker.Config{Properties: props})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b.Addr()
}

func TestToolsAgainstSecuredBrokers(t *testing.T) {
	authority := securitytest.NewAuthority(t)
	ann := authority.Client("ann")
	key, err := os.ReadFile(ann.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{
		"SASL": startSecuredBroker(t, authority, "SASL_SSL"), "MUTUAL": startSecuredBroker(t, authority, "SSL"),
		"CA": authority.File, "CERT": ann.CertFile, "KEYSTORE": ann.Keystore,
		"KEY": string(key), "KEY_LINE": strings.Split(string(key), "\n")[2], "GORACE": "atexit_sleep_ms=0",
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/security",
		Setup: func(env *testscript.Env) error {
			for name, value := range variables {
				env.Setenv(name, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": scriptStatus, "await": scriptAwait,
			// expand FILE puts the variables' values in a properties file.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				escape := strings.NewReplacer(`\`, `\\`, "\n", " \\\n  ")
				text := os.Expand(ts.ReadFile(args[0]), func(name string) string { return escape.Replace(strings.TrimSpace(ts.Getenv(name))) })
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
			},
		},
	})
}
