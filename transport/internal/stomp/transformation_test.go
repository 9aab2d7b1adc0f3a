package stomp_test

import (
	"testing"

	"github.com/ferrymq/ferry/test/stomptest"
)

func TestAMapIsTransformedForEachSubscription(t *testing.T) {
	const (
		asJSON = `{"map":{"entry":[{"string":["a","x<y"]},{"string":"n","int":5}]}}`
		asXML  = "<map>\n  <entry>\n    <string>a</string>\n    <string>x&lt;y</string>\n  </entry>\n" +
			"  <entry>\n    <string>n</string>\n    <int>5</int>\n  </entry>\n</map>"
	)
	address := start(t)
	xml := stomptest.Dial(t, address).Subscribe("/topic/a", "transformation:jms-map-xml")
	plain := stomptest.Dial(t, address).Subscribe("/topic/a")
	plain.Send("/topic/a", asJSON, "transformation:jms-map-json")
	wantHeaders(t, xml.Receive(asXML)[0], "transformation:jms-map-xml", "content-length")
	wantHeaders(t, plain.Receive(asJSON)[0], "transformation:jms-map-json")

	// What is no map stays text, so nothing of it is lost.
	for _, text := range []string{`{"a":1}`, `{"map":{"a":1}}`, `{"map":{"entry":{"string":"n","int":"many"}}}`} {
		plain.Send("/topic/a", text, "transformation:jms-map-json")
		if xml.Receive(text)[0].Headers["transformation-error"] == "" {
			t.Errorf("%s has no transformation-error", text)
		}
	}
}
