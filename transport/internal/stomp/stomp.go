// Package stomp serves STOMP 1.0, 1.1 and 1.2, with ActiveMQ's headers.
//
// A connection has two goroutines. The reader decodes frames in place and calls the broker, with one
// method for each command. The pump, in sink.go, encodes what the broker hands back.
package stomp

import (
	"cmp"
	"errors"
	"net"
	"os"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/serve"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
)

// Protocol is STOMP, for the listeners.
var Protocol = serve.Protocol{
	Name:         "stomp",
	Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"},
	TextMessages: true,
	Detect: func(prefix []byte) serve.Verdict {
		return serve.StartsWith(prefix, "CONNECT", "STOMP")
	},
	Start: func(b *broker.Broker) serve.Handler {
		return func(conn *serve.Conn) { newConnection(b, conn).run() }
	},
}

// connection is the reader's state.
type connection struct {
	broker  *broker.Broker
	conn    *serve.Conn
	decoder decoder
	session *broker.Session
	sink    *sink
	version version

	destinations  destinations
	subscriptions subscriptions
	transactions  map[string]*transaction
	acks          settle.Run[*subscription] // that follow one another in the read buffer
	held          held.Queue
	receipts      []byte // that the broker is yet to be given

	message message.Message // reused from frame to frame
}

func newConnection(b *broker.Broker, conn *serve.Conn) *connection {
	size := conn.Options.MaxHeaderSize
	return &connection{
		broker:  b,
		held:    held.Queue{Failed: conn.Interrupt},
		conn:    conn,
		decoder: decoder{input: serve.NewReader(conn), limits: limits{head: size, body: size, frame: size}},
	}
}

func (c *connection) run() {
	defer c.decoder.input.Release()
	defer func() { c.decoder.frame.large.Release() }()
	c.held.CountIn(c.conn.Memory.Input())
	f, err := c.decoder.next()
	if err == nil {
		err = c.connect(f)
	}
	if err != nil {
		if frame := c.farewell(f, err); frame != nil {
			c.conn.Interrupt()                          // It gives the write time, even after the deadline for logging in.
			_, _ = c.conn.Write(trimEnd(frame, c.conn)) // The connection is closed either way.
		}
		return
	}
	pumped := make(chan struct{})
	go func() {
		defer close(pumped)
		c.sink.pump()
	}()
	c.session.Close(c.read())
	c.conn.Interrupt()
	<-pumped
}

// errDisconnect ends the reader without a fault.
var errDisconnect = errors.New("the client disconnected")

// read handles frames until the connection is over, and returns the last frame for the client, if any.
func (c *connection) read() []byte {
	c.decoder.input.BeforeRead = c.flush
	for {
		f, err := c.decoder.next()
		if err == nil {
			err = c.handle(f)
		}
		if err != nil {
			if earlier := cmp.Or(c.flush(), c.held.Wait()); earlier != nil {
				f, err = &frame{}, earlier
			}
			return c.farewell(f, err)
		}
	}
}

func (c *connection) handle(f *frame) error {
	if f.command != "SEND" {
		c.flushReceipts()
	}
	if f.command != "ACK" {
		if err := c.flushAcks(); err != nil {
			return err
		}
	}
	if f.flaw != nil && f.command != "SEND" {
		return c.answer(f, f.flaw)
	}
	switch f.command {
	case "SEND":
		return c.send(f)
	case "ACK":
		return c.answer(f, c.ack(f))
	case "NACK":
		return c.answer(f, c.nack(f))
	case "SUBSCRIBE":
		return c.subscribe(f)
	case "UNSUBSCRIBE":
		return c.answer(f, c.unsubscribe(f))
	case "BEGIN":
		return c.answer(f, c.begin(f))
	case "COMMIT":
		return c.finish(f, (*broker.Tx).Commit)
	case "ABORT":
		return c.abort(f)
	case "DISCONNECT":
		if producer := f.get(producerHeader); producer != "" && c.held.Wait() == nil {
			c.session.ProducerClosed(producer)
		}
		return errDisconnect
	case "CONNECT", "STOMP":
		return refuse("%s on a connection that is already connected", f.command)
	default:
		return refuse("unknown command %q", f.command)
	}
}

// flush gives the broker what was gathered from the frames so far.
func (c *connection) flush() error {
	c.flushReceipts()
	return c.flushAcks()
}

// farewell returns the frame that tells the client why the connection ends with err, while reading
// or handling f. A client that is gone gets none. Nor does one whose node no longer leads: it
// should try another node, and many clients give up after an ERROR.
func (c *connection) farewell(f *frame, err error) []byte {
	receipt, wantsReceipt := f.lookup("receipt")
	_, refused := errors.AsType[*refusal](err)
	switch code := broker.CodeOf(err); {
	case errors.Is(err, errDisconnect) && wantsReceipt:
		return c.version.appendReceipt(nil, receipt)
	case code == broker.Unavailable, errors.Is(err, net.ErrClosed):
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded) && !c.conn.Interrupted():
		err = c.silence()
	case code == 0 && !refused:
		return nil
	}
	c.conn.Logger.Warn("closing a STOMP connection", "error", err)
	var headers []header
	if wantsReceipt {
		headers = append(headers, header{"receipt-id", receipt})
	}
	if c.session == nil && broker.CodeOf(err) == broker.LimitReached {
		headers = append(headers, header{retryHeader, "true"})
	}
	if errors.Is(err, errNoCommonVersion) {
		headers = append(headers, header{"version", "1.0,1.1,1.2"})
	}
	return c.version.errorFrame(err.Error(), headers...)
}

func (c *connection) silence() error {
	if c.session == nil {
		return refuse("no CONNECT frame within %s", c.conn.Options.HandshakeTimeout)
	}
	return refuse("no frame or heart-beat for %s", c.decoder.input.Timeout)
}
