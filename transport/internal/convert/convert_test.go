package convert

import (
	"math"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func TestFlat(t *testing.T) {
	values := []message.Value{
		{}, message.Bool(true), message.Long(-7), message.Float(1.5), message.Double(math.NaN()),
		message.Char('é'), message.Bytes([]byte{0, 255}), message.List(nil),
	}
	entries := message.Properties{
		{Name: "z", Value: message.String("<\"\n>")},
		{Name: "a", Value: message.Map(message.Properties{{Name: "n", Value: message.Int(1)}})},
	}
	for _, c := range []struct {
		m                 message.Message
		body, contentType string
	}{
		{message.Message{Body: []byte("raw")}, "raw", ""},
		{message.Message{Kind: message.TextBody, ContentType: "text/xml", Body: []byte("<a/>")}, "<a/>", "text/xml"},
		{message.Message{Kind: message.ObjectBody, Body: []byte("\xac\xed")}, "\xac\xed", javaObjectType},
		{message.Message{Kind: message.MapBody}, "{}", jsonType},
		{message.Message{Kind: message.MapBody, Body: message.AppendProperties(nil, entries)}, `{"z":"<\"\n>","a":{"n":1}}`, jsonType},
		{message.Message{Kind: message.StreamBody, Body: message.AppendValues(nil, values)}, `[null,true,-7,1.5,"NaN","é","AP8=",[]]`, jsonType},
	} {
		body, contentType, err := Flat(&c.m, 1000)
		if err != nil || string(body) != c.body || contentType != c.contentType {
			t.Errorf("%s body: got %q, %q, %v; want %q, %q", c.m.Kind, body, contentType, err, c.body, c.contentType)
		}
	}
}

func TestFlatRefuses(t *testing.T) {
	deep := message.List(nil)
	for range maxDepth + 2 {
		deep = message.List([]message.Value{deep})
	}
	for want, body := range map[string][]byte{
		"nested":      deep.Bytes(),
		"limit":       message.AppendValues(nil, make([]message.Value, 300)),
		"become JSON": {5, 1},
	} {
		_, _, err := Flat(&message.Message{Kind: message.StreamBody, Body: body}, 1000)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
