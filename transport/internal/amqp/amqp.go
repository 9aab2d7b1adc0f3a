// Package amqp serves AMQP 1.0, with the conventions of the AMQP JMS mapping.
//
// A connection has a reader, which acts on the client's frames, and the broker's pump, which
// writes. Frames that depend on nothing that the pump changes are encoded by the reader. Transfers
// and flows are encoded on the pump, so that their counters are those of their place in the output.
package amqp

import (
	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Protocol takes every version of AMQP, so that a client of another one is told which ferry speaks.
var Protocol = serve.Protocol{
	Name:         "amqp",
	Subprotocols: []string{"amqp", "AMQPWSB10"},
	Detect:       func(prefix []byte) serve.Verdict { return serve.StartsWith(prefix, "AMQP") },
	Start: func(b *broker.Broker) serve.Handler {
		return func(conn *serve.Conn) { newConnection(b, conn).serve() }
	},
}

const (
	maxFrameSize  = 128 << 10 // of a client's frames; a larger message spans several
	sentFrameSize = 60 << 10  // fits what is left of the write buffer
	maxChannel    = 1<<15 - 1
	maxLinks      = 1 << 16 // on one connection
	maxNameLength = 4096    // of what a link keeps: its address, or the name of its subscription

	// A sender is held back by the socket, so its window and its credit need only never be the bottleneck.
	sessionWindow = 1<<31 - 1
	senderCredit  = 4096
)
