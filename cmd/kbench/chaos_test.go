//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestChaos(t *testing.T) {
	typo := filepath.Join(t.TempDir(), "typo.yaml")
	if err := os.WriteFile(typo, []byte("steps:\n  - wait: 1s\n  - kil: leader\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// Nothing can follow this leader, so all that it acknowledges is lost with it.
	const careless = `
topics: [{name: orders, replicas: [1, 2, 3]}]
cluster: {controllers: 1, dedicated: true, set: {replica.lag.time.max.ms: 60000, broker.session.timeout.ms: 3000}}
producers: [{name: shop, every: 10ms, set: {acks: 1}}]
steps:
  - slow-follower: followers
  - {kill: 1, after: 2s}
  - until: {leader: not 1}
`
	witness, inside := filepath.Join(t.TempDir(), "witness.yaml"), filepath.Join(t.TempDir(), "inside.yaml")
	for path, head := range map[string]string{witness: "profile: witness", inside: "profile: inside"} {
		if err := os.WriteFile(path, []byte(head+careless), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"--duration", "5s"}, 0, `[1-9]\d* acknowledged, \d+ unknown, 0 lost, 0 read-then-lost, 0 duplicated`},
		{[]string{witness}, 0, `(?s)lost [1-9]\d*: acknowledged with acks=1.*kill +1 `},
		{[]string{inside}, 1, `A3 .* is lost inside the fault envelope`},
		{[]string{"power-loss-min-isr-1"}, 2, `chaos cannot do power-loss`},
		{[]string{typo}, 2, `line 3.*kil`},
	} {
		cmd := exec.Command("kbench", append([]string{"chaos"}, test.args...)...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != test.status || !regexp.MustCompile(test.want).Match(out) {
			t.Errorf("chaos %v: status %d, want %d and %q:\n%s", test.args, cmd.ProcessState.ExitCode(), test.status, test.want, out)
		}
	}
}
