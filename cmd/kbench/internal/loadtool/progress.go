package loadtool

import (
	"io"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// A Progress is a bar on stderr, or nothing if that is not a terminal.
type Progress struct {
	// Stdout and Stderr print lines without disturbing the bar.
	Stdout, Stderr io.Writer

	display *mpb.Progress
	bar     *mpb.Bar
}

// NewProgress shows an empty bar.
func NewProgress(title string) *Progress {
	p := &Progress{Stdout: os.Stdout, Stderr: os.Stderr}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return p
	}
	p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(60))
	p.bar = p.display.AddBar(0, mpb.PrependDecorators(decor.Name(title)), mpb.AppendDecorators(decor.Percentage()))
	p.Stderr = p.display
	if term.IsTerminal(int(os.Stdout.Fd())) {
		p.Stdout = p.display
	}
	return p
}

// Set moves the bar. An unknown total is zero.
func (p *Progress) Set(done, total int64) {
	if p.bar != nil && total > 0 {
		p.bar.SetTotal(total, false)
		p.bar.SetCurrent(done)
	}
}

// Close removes the bar. Later lines go straight to their files.
func (p *Progress) Close() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.display.Wait()
		p.Stdout, p.Stderr, p.bar = os.Stdout, os.Stderr, nil
	}
}
