// Package mqtt serves MQTT 3.1, 3.1.1 and 5 on the broker's topics.
//
// The broker keeps each session that outlives its connection, with its will and its filters. This package
// adds only the packet ids, as notes in a space that the broker gives it.
// docs/protocols/mqtt.md describes the behaviour.
package mqtt

import (
	"errors"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Protocol is MQTT.
var Protocol = serve.Protocol{
	Name:         "mqtt",
	Subprotocols: []string{"mqtt", "mqttv3.1"},
	Detect:       func(prefix []byte) serve.Verdict { return serve.StartsWith(prefix, "\x10") },
	Start: func(b *broker.Broker) serve.Handler {
		shared := newFrontend(b, failoverGrace)
		return func(conn *serve.Conn) { newConnection(conn, shared).serve() }
	},
}

var reasons = map[broker.Code]codec.Reason{
	broker.BadDestination:  codec.BadTopicName,
	broker.NotFound:        codec.BadTopicName,
	broker.ClientIDInUse:   codec.BadClientID,
	broker.Unauthenticated: codec.BadCredentials,
	broker.Forbidden:       codec.NotAuthorized,
	broker.TooLarge:        codec.QuotaExceeded,
	broker.LimitReached:    codec.QuotaExceeded,
	broker.Evicted:         codec.SessionTakenOver,
}

// reasonFor returns the code that tells a client of err. There is none for a broken connection, nor
// for a lost leadership, when a client should just reconnect and send again.
func reasonFor(err error) (reason codec.Reason, ok bool) {
	if refusal, ok := errors.AsType[*codec.Error](err); ok {
		return refusal.Reason, true
	}
	code := broker.CodeOf(err)
	if reason, ok := reasons[code]; ok {
		return reason, true
	}
	return codec.ImplementationError, code != 0 && code != broker.Unavailable
}

// reusable returns buffer emptied, unless it is too large for an idle connection to keep.
func reusable(buffer []byte) []byte {
	if cap(buffer) > 4<<10 {
		return nil
	}
	return buffer[:0]
}
