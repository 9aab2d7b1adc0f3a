package mqtt

import (
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

var destinations = map[string]string{
	"a/b":                  "topic://a.b",
	"a.b/*/>":              "topic://a/b.+.#",
	"/":                    "topic://.",
	"a,b":                  "topic://a%2Cb",
	"100%/%2C/%252C/%25":   "topic://100%.%252C.%25252C.%25",
	"%,":                   "topic://%%2C",
	"$SYS/x":               "topic://$SYS.x",
	"$queue/orders/eu":     "queue://orders.eu",
	"$temp-queue/ID:a.b:1": "temp-queue://ID:a/b:1",
}

func TestTopicsMapOntoDestinations(t *testing.T) {
	for topic, want := range destinations {
		if _, got := appendDestination(nil, topic); got.String() != want {
			t.Errorf("%s became %s, want %s", topic, got, want)
		}
	}
	if got := string(appendTopic(nil, topicNamed("a*b.c>d"))); checkTopic(got) != nil {
		t.Errorf("a foreign name became %s", got)
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]string{
		"#": ">", "+/a/#": "*.a.>", "a//+": "a..*", "$share/g/a/+": "a.*", "$share": "$share",
		"": "", "a#": "", "#/a": "", "#/": "", "a/+b": "", "$share/g": "", "$share//a": "", "$share/g+/a": "", "$queue/a": "",
	} {
		if got, _, err := parseFilter(filter); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", filter, got, err)
		}
	}
}

func FuzzTopic(f *testing.F) {
	for topic := range destinations {
		f.Add(topic)
	}
	f.Fuzz(func(t *testing.T, topic string) {
		_, _, _ = parseFilter(topic)
		if !codec.ValidString(topic) || checkTopic(topic) != nil {
			return
		}
		_, d := appendDestination(nil, topic)
		if d.IsPattern() || d.IsComposite() || d.Kind == message.Topic && d.Check() != nil {
			t.Errorf("%q became %s, which is not a plain name", topic, d)
		}
		if back := string(appendTopic(nil, d)); back != topic {
			t.Errorf("%q came back as %q", topic, back)
		}
	})
}
