package bridge

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"static:(tcp://a:1, ssl://b:2)?maxReconnectDelay=5":                        "[[{a:1 false}] [{b:2 true}]]",
		"static://(tcp://a:1?x=1&amp;y=2)":                                         "[[{a:1 false}]]",
		"static:tcp://a:1":                                                         "[[{a:1 false}]]",
		"masterslave:(tcp://a:1,tcp://b:2)":                                        "[[{a:1 false} {b:2 false}]]",
		"static:(failover:(tcp://a:1,nio://b:2)?maxReconnectAttempts=0,tcp://c:3)": "[[{a:1 false} {b:2 false}] [{c:3 false}]]",
		"failover:(tcp://a:1,tcp://b:2)":                                           "[[{a:1 false} {b:2 false}]]",
		"static:(tcp://a:1":                                                        "not of the form",
		"static:()":                                                                "not of the form",
		"multicast://default":                                                      "cannot be found by multicast",
		"":                                                                         "no URL",
	} {
		if got := fmt.Sprint(parseURL(url)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", url, got, want)
		}
	}
}

func TestOptionsReachTheOtherBroker(t *testing.T) {
	list := func(text string) []message.Destination { return message.ParseDestination(text).Parts() }
	want := Options{
		Duplex: true, ConsumerTTL: 2, MessageTTL: -1, DynamicOnly: true, Prefetch: 7,
		Included: list("a.>,topic://ü=\\ x"), Excluded: list("a.b"), Static: list("s"), Durable: list("topic://d"),
	}
	sent := peer.ParseProperties(want.properties(peer.Broker{}).String())
	if got := optionsOf(peer.Broker{Duplex: true, Properties: sent}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
