package world

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kbench/kbench/engine/vfs"
	"github.com/kbench/kbench/internal/env"
)

type inbox struct {
	frames []string
	end    error
}

func (in *inbox) OnClose(err error) { in.end = err }

func (in *inbox) OnFrames(frames [][]byte, _ env.Lease) {
	for _, frame := range frames {
		in.frames = append(in.frames, string(frame))
	}
}

func frame(text string) env.Chunk {
	return env.Chunk{Bytes: append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)}
}

// A pair is a client with a connection to a server.
type pair struct {
	*World
	client, server     *Process
	conn               env.Conn
	atClient, atServer inbox
}

func newPair(seed uint64) *pair {
	p := &pair{World: New(Options{Seed: seed, Latency: time.Millisecond, Jitter: time.Millisecond})}
	p.client, p.server = p.NewHost("client").Start(nil), p.NewHost("server").Start(nil)
	p.server.Listen("1", func(env.Conn) env.Handler { return &p.atServer })
	p.conn = p.client.Dial("server:1", &p.atClient)
	p.drain()
	return p
}

func (w *World) drain() {
	for w.Step() {
	}
}

func TestFramesArriveInOrderOnceAPartitionHeals(t *testing.T) {
	for seed := range uint64(20) {
		p := newPair(seed)
		lift := p.Impair(LinkFault{From: p.client.host, To: p.server.host})
		var want []string
		for i := range 50 {
			want = append(want, fmt.Sprint(i))
			whole := frame(want[i]).Bytes
			p.conn.Send(env.Chunk{Bytes: whole[:3]})
			p.conn.Send(env.Chunk{Bytes: whole[3:]})
		}
		p.conn.Close()
		p.drain()
		if len(p.atServer.frames) > 0 {
			t.Fatalf("%v crossed the partition", p.atServer.frames)
		}
		lift()
		p.drain()
		if !slices.Equal(p.atServer.frames, want) || !errors.Is(p.atServer.end, io.EOF) {
			t.Fatalf("seed %d: got %v, then %v", seed, p.atServer.frames, p.atServer.end)
		}
	}
}

func TestAKillResetsAndAPowerLossIsSilent(t *testing.T) {
	p := newPair(1)
	p.server.host.Kill()
	p.drain()
	if !errors.Is(p.atClient.end, errReset) {
		t.Errorf("after a kill the client heard %v", p.atClient.end)
	}

	p = newPair(1)
	p.server.host.PowerOff()
	p.conn.Send(frame("anyone?"))
	var second inbox
	p.client.Dial("server:1", &second)
	p.drain()
	if p.atClient.end != nil || !errors.Is(second.end, errDialTimeout) {
		t.Errorf("with the power off the client heard %v, and a new connection %v", p.atClient.end, second.end)
	}
	p.server.host.Start(nil)
	p.drain()
	if !errors.Is(p.atClient.end, errReset) {
		t.Errorf("after the reboot the client heard %v", p.atClient.end)
	}
}

func TestAPauseHoldsFramesAndTimers(t *testing.T) {
	p := newPair(1)
	fired := 0
	p.server.NewTimer(func() { fired++ }).Reset(time.Second)
	p.server.Pause()
	p.conn.Send(frame("a"))
	p.drain()
	if fired > 0 || len(p.atServer.frames) > 0 {
		t.Fatal("a paused process ran")
	}
	p.server.Resume()
	p.drain()
	if fired != 1 || len(p.atServer.frames) != 1 {
		t.Fatalf("after the pause: %d timer calls, frames %v", fired, p.atServer.frames)
	}
}

func TestTimersFollowTheirHostsClock(t *testing.T) {
	w := New(Options{})
	p := w.NewHost("slow").Start(nil)
	start, wall := p.Now(), p.WallMs()
	var waited time.Duration
	p.NewTimer(func() { waited = p.Now().Sub(start) }).Reset(time.Second)
	stopped := p.NewTimer(func() { t.Error("a stopped timer fired") })
	stopped.Reset(time.Millisecond)
	stopped.Stop()
	p.host.SetClockRate(0.5)
	p.host.JumpClock(-time.Minute)
	w.drain()
	if waited.Round(time.Microsecond) != time.Second || w.Now().Round(time.Microsecond) != 2*time.Second || p.WallMs()-wall != -59_000 {
		t.Errorf("waited %v by the host's clock and %v in truth; the wall clock moved %d ms", waited, w.Now(), p.WallMs()-wall)
	}
}

func TestACrashInMidStepHidesTheRestOfTheStep(t *testing.T) {
	p := newPair(1)
	disk := p.client.host.Disk()
	disk.CrashAfter(2, false)
	p.client.After(0, func() {
		_ = disk.FS().MkdirAll("before")
		_ = disk.FS().MkdirAll("during")
		p.conn.Send(frame("from the grave"))
		panic("never happened")
	})
	p.drain()
	p.client.host.Start(nil)
	names, err := disk.FS().List(".")
	if err != nil || !slices.Equal(names, []string{"before"}) || p.Err() != nil || len(p.atServer.frames) > 0 || p.atServer.end == nil {
		t.Errorf("folders %v (%v), panic %v, the server got %+v", names, err, p.Err(), p.atServer)
	}
}

func TestAFullDiskRefusesWrites(t *testing.T) {
	disk := New(Options{}).NewHost("a").Disk()
	disk.SetFull(true)
	if err := vfs.ReplaceFile(disk.FS(), "f", []byte("x")); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func TestAPanicStopsTheWorld(t *testing.T) {
	p := newPair(1)
	p.server.After(0, func() { panic("broken") })
	p.After(time.Second, func() { t.Error("an event ran after the panic") })
	p.drain()
	if err := p.Err(); err == nil || !strings.Contains(err.Error(), "server: broken") {
		t.Errorf("got %v", err)
	}
}

func TestTheHashSeesEveryByte(t *testing.T) {
	hash := func(text string) uint64 {
		p := newPair(1)
		p.conn.Send(frame(text))
		p.drain()
		return p.Hash()
	}
	if first, again, other := hash("a"), hash("a"), hash("b"); first != again || first == other {
		t.Errorf("hashes %x, %x, %x", first, again, other)
	}
}
