package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var franzOutcome = regexp.MustCompile(`(?m)^ *--- (PASS|FAIL|SKIP): (\S+)`)

// TestFranzGoSuite runs the tests of franz-go's client from the module cache.
func TestFranzGoSuite(t *testing.T) {
	const client = "github.com/twmb/franz-go/pkg/kgo"
	suite := filepath.Join(t.TempDir(), "kgo.test")
	run(t, exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-c", "-o", suite, client))
	source := strings.TrimSpace(run(t, exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", client)))
	page := readFile(t, compatibilityPage)

	onOneAndThree(t, func(t *testing.T, c cluster) {
		// Most of its time is spent waiting, so more tests run at once than there are cores.
		cmd := exec.CommandContext(t.Context(), suite, "-test.v", "-test.timeout=10m", "-test.parallel=4")
		cmd.Dir = source
		cmd.Env = append(os.Environ(), "KGO_SEEDS="+c.Bootstrap(), fmt.Sprint("KGO_TEST_RF=", len(c.Nodes)), "KGO_TEST_RECORDS=20000", "KGO_LOG_LEVEL=none")
		output, err := cmd.CombinedOutput()
		outcomes, passed := map[string]string{}, 0
		for _, match := range franzOutcome.FindAllStringSubmatch(string(output), -1) {
			switch outcomes[match[2]] = match[1]; {
			case match[1] == "PASS":
				passed++
			case match[1] == "FAIL":
				t.Errorf("%s failed", match[2])
			case !strings.Contains(page, "`"+match[2]+"`"):
				t.Errorf("%s was skipped, and %s does not say why", match[2], compatibilityPage)
			}
		}
		if err != nil || outcomes["TestGroupETL/cooperative-sticky"] != "PASS" || outcomes["TestTxnEtl"] != "PASS" {
			t.Fatalf("the suite ended with %v:\n%s", err, regexp.MustCompile(`(?m)^ *(===|--- PASS).*\n`).ReplaceAll(output, nil))
		}
		t.Logf("%d tests and subtests passed", passed)
	})
}
