package settings

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
)

func forward(from string, to ...string) Forward {
	f := Forward{From: message.ParseDestination(from)}
	for _, name := range to {
		f.To = append(f.To, Target{Destination: message.ParseDestination(name)})
	}
	return f
}

func TestCyclesAreNamed(t *testing.T) {
	mirror := []Mirror{{Queues: ">", Prefix: "m."}}
	for want, r := range map[string]Routing{
		"queue://b -> queue://a -> queue://b":   {Forwards: []Forward{forward("a", "b"), forward("b", "a")}},
		"queue://a.log -> queue://a.log":        {Forwards: []Forward{forward("a.>", "a.log")}},
		"queue://a -> topic://m.a -> queue://a": {Forwards: []Forward{forward("topic://m.>", "a")}, Mirrors: mirror},
		"topic://VirtualTopic.x -> queue://Consumer.A.VirtualTopic.x -> topic://VirtualTopic.x": {
			Forwards: []Forward{forward("Consumer.A.VirtualTopic.x", "topic://VirtualTopic.x")},
		},
	} {
		if err := r.CheckCycles(); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	diamond := Routing{Forwards: []Forward{forward("a", "b", "c"), forward("b", "d"), forward("c", "d"), forward(">", "topic://all")}, Mirrors: mirror}
	if err := diamond.CheckCycles(); err != nil {
		t.Error(err)
	}
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[string]bool{"a.* *.b": true, "a.> a": true, "a.* a": false, "a.b a.b.c": false, "a.*.c a.b.d": false, "> x.y": true, "a a": true} {
		a, b, _ := strings.Cut(pair, " ")
		x, y := message.ParseDestination(a), message.ParseDestination(b)
		if Overlap(x, y) != want || Overlap(y, x) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestAZeroThatIsGivenOverridesAWiderPolicy(t *testing.T) {
	narrow := Handling{Exclusive: Given(false)}
	narrow.FillFrom(&Handling{Exclusive: Given(true), Prefetch: Given(5)})
	if narrow != (Handling{Exclusive: Given(false), Prefetch: Given(5)}) {
		t.Errorf("got %+v", narrow)
	}
}
