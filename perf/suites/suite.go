// Package suites reads benchmark suites: the ones built into kbench, and files
// in the same format, which docs/measuring.md describes.
package suites

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	formatVersion = "1"
	maxFileBytes  = 1 << 20
)

//go:embed *.yaml
var builtIn embed.FS

// A Suite is a list of cases and the cluster that they run on.
type Suite struct {
	Name, Description string
	Brokers, Rounds   int
	// Broker holds server properties for every contestant that a run starts.
	Broker map[string]string
	Cases  []Case
}

// A Kind is what a case does.
type Kind string

// The kinds.
const (
	Produce  Kind = "produce"  // write a new topic, then read it back to verify it
	Consume  Kind = "consume"  // read a topic that was written once
	Latency  Kind = "latency"  // pass one record at a time from producer to consumer
	Startup  Kind = "startup"  // start a new cluster and write one record
	Failover Kind = "failover" // lose a partition's leader under a steady load
	Group    Kind = "group"    // start many consumers and wait for their assignment
)

// A Fault is how a failover case loses its leader.
type Fault string

// The faults.
const (
	StopLeader     Fault = "stop-leader"     // controlled shutdown
	KillLeader     Fault = "kill-leader"     // the leader is not the active controller
	KillController Fault = "kill-controller" // the leader is the active controller too
)

// A Case is one workload. Fields that its kind does not use are zero.
type Case struct {
	Name string
	Kind Kind
	// MaxRounds, unless zero, bounds the rounds of a slow case.
	MaxRounds int

	Records, RecordSize, Keys int
	Compressibility           float64
	Rate                      float64 // records a second; zero is full speed
	// Replicas is zero for as many as there are brokers, up to three.
	Partitions, Replicas         int
	Producers, Consumers, Passes int
	Fault                        Fault
	// Producer, Consumer and Topic hold Kafka properties.
	Producer, Consumer, Topic map[string]string

	// Sweep is set if the case is one of several made from one entry.
	Sweep *Sweep
}

// A Sweep names the entry that a case came from, and its value of the setting
// that the entry varies.
type Sweep struct{ Name, Setting, Value string }

// Names lists the built-in suites.
func Names() []string {
	files, _ := fs.Glob(builtIn, "*.yaml") // the pattern is well formed
	for i, file := range files {
		files[i] = strings.TrimSuffix(file, ".yaml")
	}
	return files
}

// Load returns the built-in suite of that name, or else reads that file.
func Load(name string) (*Suite, error) {
	text, err := Text(name)
	if err != nil {
		return nil, err
	}
	suite, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return suite, nil
}

// Text returns the source of what Load would load.
func Text(name string) ([]byte, error) {
	if text, err := builtIn.ReadFile(name + ".yaml"); err == nil {
		return text, nil
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a file nor a built-in suite (%s)", name, strings.Join(Names(), ", "))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: a suite may be up to %d bytes", name, maxFileBytes)
	}
	return text, err
}
