package display

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Guard returns a writer for what clients wrote. A pipe or file gets it as it is, and a terminal as SafeLines.
func Guard(w io.Writer) io.Writer {
	if isTerminal(w) {
		return guarded{w}
	}
	return w
}

type guarded struct{ out io.Writer }

func (g guarded) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.out, SafeLines(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// SafeLines is Safe for text that may have line breaks and tabs.
func SafeLines(text string) string {
	var safe strings.Builder
	for text = strings.ReplaceAll(text, "\r\n", "\n"); ; {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return safe.String() + Safe(text)
		}
		safe.WriteString(Safe(text[:end]) + text[end:end+1])
		text = text[end+1:]
	}
}
