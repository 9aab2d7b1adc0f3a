package selector

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

// The file holds what ActiveMQ 5.17.2's SelectorParser makes of each selector, given this message.
// The cases in which ferry differs on purpose are in docs/selectors.md instead.
func TestAgreesWithActiveMQ(t *testing.T) {
	m := &message.Message{Origin: message.OpenWire}
	for name, v := range map[string]message.Value{
		"n": message.Int(5), "y": message.Byte(5), "l": message.Long(5), "d": message.Double(2.5), "f": message.Float(1.1),
		"s": message.String("abc"), "t": message.String("abd"), "five": message.String("5"), "b": message.Bool(true),
	} {
		m.Properties.Set(name, v)
	}
	cases, err := os.ReadFile("testdata/activemq.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(cases)) {
		want, text, _ := strings.Cut(strings.TrimSpace(line), "\t")
		got := "invalid"
		if s, err := Parse(text); err == nil {
			got = strconv.FormatBool(s.Matches(m, 0))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
