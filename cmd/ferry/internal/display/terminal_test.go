package display

import (
	"io"
	"strings"
	"testing"
)

func TestOnlyATerminalHasBodiesEscaped(t *testing.T) {
	const body = "a\tü\r\n\x1b[2J\u009b\r\xff\n"
	var terminal, pipe strings.Builder
	if _, err := io.WriteString(io.MultiWriter(guarded{&terminal}, Guard(&pipe)), body); err != nil {
		t.Fatal(err)
	}
	if want := "a\tü\n" + `\x1b[2J\u009b\r\xff` + "\n"; terminal.String() != want || pipe.String() != body {
		t.Errorf("a terminal gets %q and a pipe %q", terminal.String(), pipe.String())
	}
}
