package interop

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// A load sends loadBurst records every loadInterval, and never has more
	// than loadWindow without an acknowledgement.
	loadBurst    = 100
	loadInterval = 10 * time.Millisecond
	loadWindow   = 20_000
)

// A load is kcat writing numbered records, idempotently and with acks=all. It
// retries without end, so by the time it stops each one has been acknowledged.
type load struct {
	topic       string
	sent, acked atomic.Int64
	// stop ends the input, and returns how kcat ended.
	stop func() error
}

func startLoad(t *testing.T, c cluster, topic string) *load {
	cmd := kcat(t, c, "-P", "-t", topic, "-K", ":", "-E", "-vv", "-X", "enable.idempotence=true", "-X", "acks=all",
		"-X", fmt.Sprint("message.timeout.ms=", patience.Milliseconds()), "-X", "reconnect.backoff.max.ms=500")
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())

	l, stopping := &load{topic: topic}, make(chan struct{})
	var work sync.WaitGroup
	work.Go(func() {
		defer stdin.Close()
		for {
			select {
			case <-stopping:
				return
			case <-time.After(loadInterval):
			}
			// kcat takes in acknowledgements only as it reads input, so that slows and never stops.
			burst := loadBurst
			if l.sent.Load()-l.acked.Load() > loadWindow {
				burst = 1
			}
			var lines strings.Builder
			for range burst {
				fmt.Fprintf(&lines, "%d:%0100[1]d\n", l.sent.Add(1)-1)
			}
			if _, err := fmt.Fprint(stdin, &lines); err != nil {
				return
			}
		}
	})
	var complaints strings.Builder
	work.Go(func() {
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "% Message delivered") {
				l.acked.Add(1)
			} else {
				fmt.Fprintln(&complaints, lines.Text())
			}
		}
	})
	l.stop = sync.OnceValue(func() error {
		close(stopping)
		work.Wait()
		if err := cmd.Wait(); err != nil || l.acked.Load() != l.sent.Load() {
			return fmt.Errorf("kcat: %d of %d records acknowledged, exit error %w\n%s", l.acked.Load(), l.sent.Load(), err, lastLines(complaints.String()))
		}
		return nil
	})
	t.Cleanup(func() {
		if err := l.stop(); err != nil {
			t.Log(err)
		}
	})
	l.awaitProgress(t)
	return l
}

// awaitProgress waits for the acknowledgement of records that are not yet sent.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	goal := l.sent.Load() + 10*loadBurst
	eventually(t, func() error {
		if acked := l.acked.Load(); acked < goal {
			return fmt.Errorf("writes are stuck at %d of %d", acked, l.sent.Load())
		}
		return nil
	})
}

// finish checks that no send failed, and that the topic has every record once
// and each partition's in order.
func (l *load) finish(t *testing.T, c cluster) {
	t.Helper()
	l.awaitProgress(t)
	check(t, l.stop())
	seen, next := make([]bool, l.sent.Load()), map[int32]int{}
	for _, r := range c.readAll(t, l.topic) {
		n, err := strconv.Atoi(string(r.Value))
		check(t, err)
		if seen[n] || n < next[r.Partition] {
			t.Fatalf("partition %d, offset %d: record %d follows record %d", r.Partition, r.Offset, n, next[r.Partition]-1)
		}
		seen[n], next[r.Partition] = true, n+1
	}
	for n, found := range seen {
		if !found {
			t.Fatalf("record %d of %d was acknowledged and is lost", n, len(seen))
		}
	}
}
