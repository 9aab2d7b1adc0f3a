package display

import (
	"fmt"
	"io"
	"time"
)

const (
	terminalInterval = 100 * time.Millisecond
	logInterval      = 2 * time.Second
	eraseLine        = "\r\x1b[K"
)

// Progress shows how long work is going: in one line that a terminal rewrites, or else in a line
// every few seconds. Quick work shows nothing.
type Progress struct {
	out      io.Writer
	terminal bool
	shown    time.Time
}

// NewProgress starts showing progress on w.
func NewProgress(w io.Writer) *Progress {
	return &Progress{out: w, terminal: isTerminal(w), shown: time.Now()}
}

// Show replaces the line.
func (p *Progress) Show(format string, args ...any) {
	switch waited := time.Since(p.shown); {
	case p.terminal && waited >= terminalInterval:
		_, _ = fmt.Fprint(p.out, eraseLine, Safe(fmt.Sprintf(format, args...)))
	case waited >= logInterval:
		_, _ = fmt.Fprintln(p.out, Safe(fmt.Sprintf(format, args...)))
	default:
		return
	}
	p.shown = time.Now()
}

// Clear makes room for other output.
func (p *Progress) Clear() {
	if p.terminal {
		_, _ = fmt.Fprint(p.out, eraseLine)
	}
}
