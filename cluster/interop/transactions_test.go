package interop

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// kcat commits its one transaction when its input ends.
func TestKcatTransactions(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, c cluster) {
		topic, id := c.createTopic(t, 1), "transactional.id="+uniqueName("kcat")
		commit := func(lines string) {
			cmd := kcat(t, c, "-P", "-t", topic, "-X", id)
			cmd.Stdin = strings.NewReader(lines)
			run(t, cmd)
		}
		read := func(level string) []string {
			return strings.Fields(run(t, kcat(t, c, "-C", "-t", topic, "-e", "-X", "isolation.level="+level)))
		}
		commit("a\nb\n")

		// The next producer with this id aborts what a killed one left open.
		cmd := kcat(t, c, "-P", "-t", topic, "-X", id)
		stdin, err := cmd.StdinPipe()
		check(t, err)
		wait := follow(t, cmd, func(string) {})
		eventually(t, func() error {
			_, err := fmt.Fprint(stdin, strings.Repeat("open\n", 1000)) // enough to fill kcat's input buffer
			check(t, err)
			if got := read("read_uncommitted"); len(got) <= 2 {
				return fmt.Errorf("the open transaction's records are not in %v", got)
			}
			return nil
		})
		expectSame(t, "while a transaction is open", read("read_committed"), []string{"a", "b"})
		check(t, cmd.Process.Signal(os.Kill))
		_ = wait()

		commit("c\n")
		eventually(t, func() error {
			if got := strings.Join(read("read_committed"), " "); got != "a b c" {
				return fmt.Errorf("read_committed gives %q", got)
			}
			return nil
		})
	})
}
