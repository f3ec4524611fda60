package api

import (
	"sync"
	"syscall"
	"time"
)

// run.sh lays this file into cluster/internal/api for one build.

const (
	plantedShare = 0.15
	// Reading the CPU clock for each request would be a slowdown of its own.
	plantedEvery = time.Millisecond
	// After a longer pause, the CPU time went into something other than producing.
	plantedPause = 20 * time.Millisecond
)

var planted struct {
	sync.Mutex
	at  time.Time
	cpu time.Duration
}

// plantedSlowdown spins for 15% of the CPU time that the process has used since
// it last spun, so the slowdown is the same share on any machine.
func plantedSlowdown() {
	planted.Lock()
	defer planted.Unlock()
	now := time.Now()
	if now.Sub(planted.at) < plantedEvery {
		return
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	cpu, spin := time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), time.Duration(0)
	if now.Sub(planted.at) < plantedPause {
		spin = max(time.Duration(plantedShare*float64(cpu-planted.cpu)), 0)
	}
	for time.Since(now) < spin {
	}
	planted.at, planted.cpu = now.Add(spin), cpu+spin
}
