package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const (
	// ReadyPrefix starts the line that serve prints when it takes requests.
	ReadyPrefix = "kbench ready on "
	// UntilEOFFlag makes serve stop when its standard input ends. That reaches a
	// child however its parent ends, and never counts as a second Ctrl-C.
	UntilEOFFlag = "until-eof"
)

// An event is a child's ready line or its end.
type event struct {
	id      int
	address string
	ended   bool
	err     error
}

// Run runs the nodes until ctx ends or none is left. A node that ends after the
// start is only reported, since seeing the others carry on is what a local
// cluster is for.
func (p *Plan) Run(ctx context.Context, log io.Writer, ready func(addresses ...string)) (err error) {
	files, err := p.write()
	if err != nil {
		return err
	}
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	out, events, running := &lineWriter{to: log}, make(chan event), 0
	for i, file := range files {
		if err = start(ctx, i+1, file, out, events); err != nil {
			stopAll()
			break
		}
		running++
	}
	addresses, starting := make([]string, len(files)), len(files)
	for running > 0 {
		e := <-events
		if !e.ended {
			addresses[e.id-1] = e.address
			if starting--; starting == 0 {
				ready(addresses...)
			}
			continue
		}
		running--
		switch {
		case ctx.Err() != nil:
			if e.err != nil {
				err = errors.Join(err, fmt.Errorf("broker %d: %w", e.id, e.err))
			}
		case starting > 0:
			err = fmt.Errorf("broker %d did not start (%w)", e.id, e.err)
			stopAll()
		case running == 0:
			err = errors.New("every broker has ended")
		default:
			out.printf("broker %d has ended; to bring it back, run: kbench serve %q", e.id, files[e.id-1])
		}
	}
	return err
}

// start runs one child, which stops when ctx ends.
func start(ctx context.Context, id int, file string, out *lineWriter, events chan<- event) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "serve", "--"+UntilEOFFlag, file)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	out.printf("broker %d is process %d", id, cmd.Process.Pid)
	context.AfterFunc(ctx, func() { _ = stdin.Close() }) // Wait may have closed it already
	go func() {
		lines := bufio.NewReader(output)
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			line = strings.TrimSpace(line)
			if address, ok := strings.CutPrefix(line, ReadyPrefix); ok {
				events <- event{id: id, address: address}
			} else {
				out.printf("broker %d: %s", id, line)
			}
		}
		events <- event{id: id, ended: true, err: cmd.Wait()}
	}()
	return nil
}

// A lineWriter keeps the children's lines apart.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lineWriter) printf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(w.to, format+"\n", args...)
}
