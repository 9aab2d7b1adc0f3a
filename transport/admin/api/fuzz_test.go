package api

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

// What an import takes has to come out of an export, and back in, unchanged.
func FuzzLine(f *testing.F) {
	f.Add(`{"destination":"queue://orders","correlationId":"order-4711","body":"socks","timestamp":"2025-03-14 10:30:00+01","priority":7}`)
	f.Add(`{"destination":"topic://a.b","bodyBase64":"AAEC","bodyKind":"object","replyTo":"temp-queue://r","group":"g","groupSequence":-1}`)
	f.Add(`{"destination":"a","properties":[{"name":"n","type":"long","value":"1"},{"name":"d","type":"double","value":"NaN"},{"name":"s","value":"x"}]}`)
	f.Add(`{"destination":"a","bodyKind":"map","bodyValues":[{"name":"l","type":"list","value":[{"type":"char","value":"c"},{"type":"bytes","value":"AA=="}]}]}`)
	f.Add(`{"destination":"a","bodyKind":"stream","bodyValues":[{"type":"float","value":1.5},{"type":"boolean","value":true}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := messageOf(text)
		if err != nil {
			return
		}
		first := exported(t, m)
		again, err := messageOf(first)
		if err != nil {
			t.Fatalf("%s is refused: %v", first, err)
		}
		if second := exported(t, again); second != first || !bytes.Equal(again.Body, m.Body) {
			t.Fatalf("%s came back as %s", first, second)
		}
	})
}

func exported(t *testing.T, m *message.Message) string {
	t.Helper()
	line, err := LineOf(m, 0)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(line)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
