package display

import (
	"encoding/json"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\t\n\u009b\u202e\U000e0001é世"

func TestSafeEscapesWhatATerminalWouldObey(t *testing.T) {
	if got, want := Safe(hostile+"\xff"), `a\x1b[2J\t\n\u009b\u202e\U000e0001é世\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONIsSafeAndKeepsItsMeaning(t *testing.T) {
	var out strings.Builder
	if err := JSON(&out, hostile); err != nil {
		t.Fatal(err)
	}
	printed := strings.TrimSuffix(out.String(), "\n")
	var back string
	if err := json.Unmarshal([]byte(printed), &back); err != nil || back != hostile || Safe(printed) != printed {
		t.Errorf("printed %q, which reads as %q: %v", printed, back, err)
	}
}

func TestCellsCannotBreakATable(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "NAME", "SIZE", "AGE")
	table.Row("a\tb\n", Bytes(1536), Age(0))
	table.Row(Shorten("世界世界世界", 3), Bytes(7), Age(61.5))
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "NAME    SIZE    AGE\n" + `a\tb\n  1.5KiB  -` + "\n世界…     7B      1m1s\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}
