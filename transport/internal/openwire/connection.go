// Package openwire serves ActiveMQ's own clients. It maps their commands onto a broker session,
// and leaves every queue rule to the broker.
package openwire

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Protocol is OpenWire.
var Protocol = WithBridges(nil)

// WithBridges returns OpenWire such that it gives accept the connections of other brokers.
func WithBridges(accept func(*peer.Conn)) serve.Protocol {
	return serve.Protocol{
		Name:   "openwire",
		Detect: detect,
		Start: func(b *broker.Broker) serve.Handler {
			notes := sync.OnceValue(func() *habitNotes { return loadHabitNotes(b) })
			return func(conn *serve.Conn) {
				c := &connection{broker: b, habitNotes: notes(), conn: conn, input: serve.NewReader(conn), accept: accept}
				c.serve()
			}
		},
	}
}

func detect(prefix []byte) serve.Verdict {
	// The size comes first, and is small. No other protocol starts with a zero.
	switch {
	case len(prefix) > 0 && prefix[0] != 0:
		return serve.No
	case len(prefix) <= codec.PrefixSize:
		return serve.NeedMore
	}
	return serve.StartsWith(prefix[codec.PrefixSize:], string(rune(codec.TypeWireFormatInfo))+codec.Magic)
}

// connection is the reading side of a client's socket, and all its fields are the reader's own.
// Whatever a command holds points into the read buffer, so what outlives the command is cloned.
type connection struct {
	broker  *broker.Broker
	conn    *serve.Conn
	input   *serve.Reader
	format  codec.Format     // fixed by the handshake
	terms   codec.Offer      // likewise
	accept  func(*peer.Conn) // takes over if the client is a broker
	decoder codec.Decoder
	replier *replier

	habitNotes *habitNotes

	frameSize int
	large     *memory.Body // the content of the message that was just read, if it is not in the frame
	converter codec.Converter
	message   message.Message

	// login is nil before the client has logged in, which a Java client does only at first use,
	// and again after it has logged out. The keep-alive timer reads it too, under loginLock.
	loginLock sync.Mutex
	*login
}

// key names a producer or consumer within its connection.
type key struct{ session, value int64 }

// errDone ends a connection about which there is nothing more to say.
var errDone = errors.New("the connection is over")

func (c *connection) serve() {
	defer c.input.Release()
	stopKeepAlive, err := c.handshake()
	if err == nil {
		c.input.BeforeRead = c.forgetFrame
		for err == nil {
			err = c.serveCommand()
		}
		stopKeepAlive()
	}
	if !c.handOver(err) {
		c.end(err)
	}
}

// forgetFrame keeps a connection that waits for input from holding on to its last message.
func (c *connection) forgetFrame() error {
	c.decoder.Release()
	c.message.Reset()
	return nil
}

func (c *connection) readFrame() (frame []byte, err error) {
	limit, maxHeader := c.conn.Options.MaxFrameSize, c.conn.Options.MaxHeaderSize
	if c.login == nil {
		limit, maxHeader = min(limit, maxHeader), 0
	}
	frame, c.large, err = content.ReadFrame(c.input, c.format, limit, maxHeader)
	return frame, err
}

func (c *connection) releaseContent() {
	c.large.Release()
	c.large = nil
}

func (c *connection) serveCommand() error {
	defer c.releaseContent()
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	c.frameSize = len(frame)
	object, err := c.decoder.Decode(frame)
	if err != nil {
		return err
	}
	switch command := object.(type) {
	case *codec.KeepAliveInfo:
		if command.ResponseRequired {
			c.post(&codec.KeepAliveInfo{})
		}
		return nil
	case *codec.ShutdownInfo:
		return errDone
	case *codec.ConnectionInfo:
		if isReplayedBridge(command) {
			return errBridgeReplayed
		}
		return c.logIn(command)
	case *codec.BrokerInfo:
		return c.meetBroker(command)
	case *codec.ConnectionControl, *codec.Response:
		// A failover client sends both as it reconnects, the second by accident.
		return nil
	case codec.Command:
		if c.login == nil {
			return fmt.Errorf("a command of type %d came before ConnectionInfo", command.Type())
		}
		return c.carryOut(command)
	default:
		return fmt.Errorf("type %d is not a command", object.Type())
	}
}

// carryOut does what a logged-in client asks and answers it. Only an error that ends the connection comes back.
func (c *connection) carryOut(command codec.Command) error {
	c.replay.note(command)
	var err error
	switch command := command.(type) {
	case *codec.Message:
		return c.send(command)
	case *codec.TransactionInfo:
		return c.transact(command)
	case *codec.RemoveInfo:
		if _, ok := command.ID.(*codec.ConnectionID); ok {
			return c.logOut(command)
		}
		c.remove(command)
	case *codec.MessageAck:
		err = c.acknowledge(command)
	case *codec.MessagePull:
		c.pull(command)
	case *codec.ConsumerInfo:
		err = c.openConsumer(command)
	case *codec.ConsumerControl:
		c.controlConsumer(command)
	case *codec.RemoveSubscriptionInfo:
		err = c.session.Unsubscribe(command.Name, false)
	case *codec.ProducerInfo:
		err = c.openProducer(command)
	case *codec.DestinationInfo:
		err = c.changeDestination(command)
	case *codec.SessionInfo, *codec.FlushCommand, *codec.ControlCommand:
		// A JMS session is only a number in the ids of its producers and consumers.
	default:
		return fmt.Errorf("a client may not send type %d", command.Type())
	}
	return c.replier.answer(*command.Head(), err)
}

func (c *connection) remove(command *codec.RemoveInfo) {
	switch id := command.ID.(type) {
	case *codec.ConsumerID:
		c.closeConsumer(key{id.Session, id.Value}, command.LastDelivered)
	case *codec.ProducerID:
		c.closeProducer(key{id.Session, id.Value})
	case *codec.SessionID:
		c.closeAll(func(k key) bool { return k.session == id.Value }, command.LastDelivered)
		c.forgetHabit(id.Value)
	}
}

func (c *connection) closeAll(match func(key) bool, lastDelivered int64) {
	for k := range c.consumers {
		if match(k) {
			c.closeConsumer(k, lastDelivered)
		}
	}
	for k := range c.producers {
		if match(k) {
			c.closeProducer(k)
		}
	}
}

func (c *connection) changeDestination(command *codec.DestinationInfo) error {
	switch d, add := command.Destination, command.Operation == codec.AddDestination; {
	case !add && command.Operation != codec.RemoveDestination:
		return refuse(broker.Invalid, "operation %d on a destination is unknown", command.Operation)
	case d.Kind.IsTemporary() && add:
		return c.session.CreateTemporary(d)
	case d.Kind.IsTemporary():
		// The C++ client closes by deleting its temporary destinations first. The others check for consumers themselves.
		for k, consumer := range c.consumers {
			if consumer.temporary == d {
				c.closeConsumer(k, codec.NoneDelivered)
			}
		}
		return c.session.DeleteTemporary(d)
	case add:
		return c.session.CheckSend(d)
	default:
		return c.session.DeleteDestination(d)
	}
}

// post sends a command that need wait for nothing, whether or not the client has logged in.
// Any goroutine may call it.
func (c *connection) post(command codec.Object) {
	frame, err := c.format.Append(nil, command)
	if err != nil {
		c.conn.Logger.Error("cannot encode an OpenWire command", "error", err)
		return
	}
	c.loginLock.Lock()
	defer c.loginLock.Unlock()
	if c.login != nil {
		c.session.Reply(frame)
	} else {
		c.write(frame)
	}
}

// end tells the client and the log what went wrong, unless the client simply left.
func (c *connection) end(cause error) {
	var networkError net.Error
	switch {
	case c.conn.Interrupted(), errors.Is(cause, errDone), broker.CodeOf(cause) == broker.Unavailable:
	case errors.Is(cause, os.ErrDeadlineExceeded):
		c.conn.Logger.Warn("closing an OpenWire connection that fell silent", "limit", c.input.Timeout)
	case errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF), errors.As(cause, &networkError):
	default:
		c.conn.Logger.Warn("closing an OpenWire connection", "cause", cause)
		if c.format.Version != 0 {
			c.post(&codec.ConnectionError{Exception: exceptionFor(cause)})
		}
	}
	c.conn.Interrupt()
	if c.login != nil {
		c.closeSession(nil, false)
	}
}
