package broker_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kbench/kbench/cluster/broker"
)

// withDisks gives a node two data folders. Its metadata lies in the first.
func withDisks(t *testing.T, p props) (first, second string) {
	first, second = t.TempDir(), t.TempDir()
	p["log.dirs"] = first + "," + second
	return first, second
}

func (c client) logDirs(node int32) kadm.DescribedLogDirs {
	c.t.Helper()
	dirs, err := c.admin.DescribeBrokerLogDirs(c.ctx, node, nil)
	check(c.t, err)
	return dirs
}

// awaitOffline waits until partition 0 has lost its only replica.
func (c client) awaitOffline(topic string) {
	c.t.Helper()
	eventually(c.t, topic+" is offline", func() bool {
		p, ok := c.partitions(topic)[0]
		return ok && p.Leader == -1 && len(p.ISR) == 0 && len(p.OfflineReplicas) == 1
	})
}

// moveTo moves a stopped node's partition into the given folder.
func moveTo(t *testing.T, p props, partition, dir string) {
	t.Helper()
	for from := range strings.SplitSeq(p["log.dirs"], ",") {
		if from != dir && len(files(t, from, partition)) > 0 {
			check(t, os.Rename(filepath.Join(from, partition), filepath.Join(dir, partition)))
		}
	}
}

func TestPartitionsAreSpreadAndFoundInAnyOrder(t *testing.T) {
	t.Parallel()
	p := loneProps(t, nil)
	first, second := withDisks(t, p)
	b := start(t, p)[0]
	c := connect(t, b)
	c.create("t", 6, 1, nil)
	c.fill("t", 0, 3)
	for _, dir := range []string{first, second} {
		if d := c.logDirs(1)[dir]; d.Err != nil || len(d.Topics["t"]) != 3 || len(files(t, dir, "t-?")) != 3 {
			t.Errorf("%s: %+v; want three partitions", dir, d)
		}
	}
	check(t, b.Close())

	added := t.TempDir()
	moveTo(t, p, "t-0", added)
	p["log.dirs"] = added + "," + second + "," + first
	c = connect(t, start(t, p)[0])
	c.fill("t", 3, 5)
	c.expectNumbers("t", 5)
	if c.create("u", 1, 1, nil); len(files(t, added, "u-0")) != 1 {
		t.Error("a new partition did not go to the emptiest folder")
	}
}

func TestALoneBrokerNeverReplacesALostLogByItself(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(p props, first, second string) error{
		"the partition's folder is gone": func(_ props, _, second string) error { return os.RemoveAll(filepath.Join(second, "t-0")) },
		"the partition's files are gone": func(_ props, _, second string) error {
			return errors.Join(os.RemoveAll(filepath.Join(second, "t-0")), os.Mkdir(filepath.Join(second, "t-0"), 0o700))
		},
		"the disk is emptied": func(_ props, _, second string) error { return os.RemoveAll(second) },
		"the disk is dropped": func(p props, first, _ string) error { p["log.dirs"] = first; return nil },
		"the disk is broken": func(_ props, _, second string) error {
			return errors.Join(os.RemoveAll(second), os.WriteFile(second, nil, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := loneProps(t, props{"replica.lag.time.max.ms": "2000", "replica.fetch.wait.max.ms": "100"})
			first, second := withDisks(t, p)
			b := start(t, p)[0]
			c := connect(t, b)
			for _, topic := range []string{"t", "kept"} {
				c.create(topic, 1, 1, nil)
				c.fill(topic, 0, 3)
			}
			check(t, b.Close())
			moveTo(t, p, "t-0", second)
			moveTo(t, p, "kept-0", first)
			check(t, start(t, p)[0].Close())

			check(t, lose(p, first, second))
			for range 2 { // the second start must remember
				check(t, b.Close())
				b = start(t, p)[0]
				c = connect(t, b)
				c.awaitOffline("t")
			}
			c.expectNumbers("kept", 3)

			check(t, os.MkdirAll(filepath.Join(first, "accept-loss", "t-0"), 0o700))
			eventually(t, "t has a leader", func() bool { return c.partitions("t")[0].Leader == 1 })
			if r, err := connect(t, b).send("t", "0"); err != nil || r.Offset != 0 || len(files(t, first, "accept-loss/*")) > 0 {
				t.Errorf("after accepting the loss: %+v, %v, and acceptances %v", r, err, files(t, first, "accept-loss/*"))
			}
		})
	}
}

func TestALoneBrokerGoesOnWhereItWasWhenItsDiskReturns(t *testing.T) {
	t.Parallel()
	p := loneProps(t, nil)
	first, second := withDisks(t, p)
	b := start(t, p)[0]
	c := connect(t, b)
	c.create("t", 1, 1, nil)
	c.fill("t", 0, 3)
	check(t, b.Close())
	moveTo(t, p, "t-0", second)

	b = start(t, p)[0]
	c = connect(t, b)
	away := filepath.Join(t.TempDir(), "away")
	check(t, os.Rename(second, away))
	c.awaitOffline("t")
	if dirs := c.logDirs(1); dirs[first].Err != nil || !errors.Is(dirs[second].Err, kerr.KafkaStorageError) {
		t.Errorf("the folders are described as %+v", dirs)
	}
	c.create("u", 2, 1, nil)
	c.fill("u", 0, 1)
	check(t, b.Close())

	check(t, os.Rename(away, second))
	c = connect(t, start(t, p)[0])
	c.fill("t", 3, 5)
	c.expectNumbers("t", 5)
}

func TestAFailedDiskHealsFromReplicasAndItsStaleCopyIsSetAside(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, nil, combined, "broker")
	first, second := withDisks(t, all[1])
	nodes := start(t, all...)
	c := connect(t, nodes[0])
	c.create("t", 1, 2, nil)
	c.fill("t", 0, 3)
	check(t, nodes[1].Close())
	moveTo(t, all[1], "t-0", second)
	nodes[1] = start(t, all[1])[0]
	c.awaitISR("t", 1, 2)
	check(t, nodes[0].Close()) // so that the disk fails under the leader
	nodes[0] = start(t, all[0])[0]
	c = connect(t, nodes[0])
	c.awaitISR("t", 1, 2)

	away := filepath.Join(t.TempDir(), "away")
	check(t, os.Rename(second, away))
	eventually(t, "the replica is in the other folder", func() bool { return c.logDirs(2)[first].Topics["t"][0].Size > 0 })
	c.awaitISR("t", 1, 2)
	if leader := c.partitions("t")[0].Leader; leader != 1 {
		t.Errorf("broker %d leads", leader)
	}
	c.fill("t", 3, 6)
	check(t, nodes[1].Close())

	check(t, os.Rename(away, second))
	nodes[1] = start(t, all[1])[0]
	if len(files(t, second, "t-0")) != 0 || len(files(t, second, "set-aside/*/t-0")) != 1 {
		t.Error("the stale copy was not set aside")
	}
	c.awaitISR("t", 1, 2)
	c.reassign("t", 2)
	c.awaitISR("t", 2)
	c.expectNumbers("t", 6)
}

func TestTheLastReplicaStandingIsNotElectedWithoutItsDisk(t *testing.T) {
	t.Parallel()
	all := clusterProps(t, minISR2, "controller", "broker", "broker")
	first, second := withDisks(t, all[2])
	nodes := start(t, all...)
	c := connect(t, nodes[2])
	c.create("t", 1, 2, nil)
	c.fill("t", 0, 3)
	check(t, nodes[1].Close())
	check(t, nodes[2].Close())
	moveTo(t, all[2], "t-0", second)
	check(t, start(t, all[2])[0].Close())

	// Both stopped cleanly, so both are eligible. One returns without the log.
	all[2]["log.dirs"] = first
	c = connect(t, start(t, all[2])[0])
	if p := c.partitions("t")[0]; p.Leader != -1 || !slices.Contains(p.OfflineReplicas, 3) {
		t.Fatalf("with the log gone, the partition is %+v", p)
	}
	start(t, all[1])
	c.awaitISR("t", 2, 3)
	c.expectNumbers("t", 3)
}

func TestAnIdleLogIsSyncedSoon(t *testing.T) {
	t.Parallel()
	p := loneProps(t, nil)
	c := connect(t, start(t, p)[0])
	c.create("t", 1, 1, nil)
	_, err := c.send("t", strings.Repeat("x", 512<<10))
	check(t, err)
	eventually(t, "it has a checkpoint", func() bool { return len(files(t, p["log.dirs"], "t-0/kbench.checkpoint")) == 1 })
}

func TestLosingTheMetadataFolderEndsTheNode(t *testing.T) {
	t.Parallel()
	p := loneProps(t, nil)
	first, _ := withDisks(t, p)
	b, err := broker.Start(bounded(t), broker.Config{Properties: p})
	check(t, err)
	check(t, os.Rename(first, filepath.Join(t.TempDir(), "away")))
	select {
	case <-b.Failed():
	case <-bounded(t).Done():
	}
	if err := b.Close(); err == nil || !strings.Contains(err.Error(), "the metadata log is out of reach") {
		t.Errorf("the node ended with %v", err)
	}
	expectRefusal(t, p, "metadata log is in none of")
}
