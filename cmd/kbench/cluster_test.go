package main

import (
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/kbench/kbench/cluster/kbenchtest"
)

func TestABrokerIsUnregisteredOnceItHasStopped(t *testing.T) {
	t.Parallel()
	c := kbenchtest.Start(t, kbenchtest.Config{Brokers: 4})
	expect := func(want string) {
		t.Helper()
		pattern := regexp.MustCompile(want)
		for deadline := time.Now().Add(scriptPatience); ; time.Sleep(100 * time.Millisecond) {
			out, err := exec.CommandContext(t.Context(), "kbench", "cluster", "unregister", "-b", c.Addrs()[0], "--id", "4").CombinedOutput()
			if pattern.Match(out) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("%v\n%s", err, out)
			}
		}
	}
	expect(`broker 4 is running: stop it first`)
	c.Stop(4)
	expect(`^Broker 4 is no longer registered\.\n$`)
}
