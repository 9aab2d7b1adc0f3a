package serve

import "github.com/ferrymq/ferry/broker"

// Protocol is one way for clients to reach the broker.
type Protocol struct {
	// Name is the protocol's word in a connector URI: stomp, openwire, mqtt or amqp.
	Name string
	// Subprotocols are its names in a WebSocket handshake, the preferred one first.
	Subprotocols []string
	// TextMessages sends what is valid UTF-8 as WebSocket text, which older browser clients need.
	TextMessages bool
	// Detect looks at the first bytes of a connection: at least one, at most MaxPrefix.
	Detect func(prefix []byte) Verdict
	// Start is called once in each term, before the ports open, so it must be quick.
	Start func(b *broker.Broker) Handler
}
