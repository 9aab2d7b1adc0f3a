package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

// errDisconnected ends a connection at the client's own request.
var errDisconnected = errors.New("the client disconnected")

// connection is one client's network connection. Its goroutine reads; another one runs the sink.
type connection struct {
	conn   *serve.Conn
	reader *serve.Reader
	frontend
	// ctx ends when the connection is over.
	ctx    context.Context
	cancel context.CancelFunc

	// These are set by the handshake.
	link     *broker.Session
	session  *broker.StoredSession
	clientID string
	// expiry and sendWill are how the session is left. A client that was never accepted has no will.
	expiry   uint32
	sendWill bool
	limits   broker.Limits
	encoder  codec.Encoder
	sink     *sink

	// held has the requests behind a PUBLISH that a limit holds back.
	held held.Queue
	// These belong to the reader, or to the held requests while there are any.
	incoming      incoming
	subscriptions subscriptions

	// fault is why the reader stopped, for the writer to pass on.
	fault atomic.Pointer[error]
}

func newConnection(conn *serve.Conn, shared frontend) *connection {
	c := &connection{conn: conn, reader: serve.NewReader(conn), frontend: shared, limits: shared.broker.Limits()}
	c.held.Failed = conn.Interrupt
	c.held.CountIn(conn.Memory.Input())
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.encoder = codec.Encoder{Version: codec.V311, MaxSize: codec.MaxPacketSize}
	return c
}

func (c *connection) serve() {
	defer c.reader.Release()
	if err := c.handshake(); err != nil {
		c.leave(nil)
		c.tell(err, c.encoder.AppendRefusal)
		return
	}
	c.sendWill = true
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.write()
	}()
	err := c.read()
	c.sink.settleAcknowledged()
	c.leave(cmp.Or(c.held.Err(), err))
	c.conn.Interrupt()
	<-written
}

// interrupt is the broker's way to end the connection.
func (c *connection) interrupt() {
	c.cancel()
	c.conn.Interrupt()
}

// leave gives up the session.
func (c *connection) leave(fault error) {
	c.fault.Store(&fault)
	c.cancel()
	if c.link != nil {
		c.link.Close(nil)
	}
	_ = c.held.Wait() // The closed link is what ends it.
	if c.sink != nil {
		c.sink.closeLeavers(true) // Its lock also waits out the last note that the pump writes.
	}
	if c.session != nil {
		c.session.Leave(c.expiry, c.sendWill)
	}
}

func (c *connection) write() {
	defer c.conn.Interrupt()
	err := c.link.Pump(c.sink)
	if fault := c.fault.Load(); err == nil && fault != nil {
		err = *fault
	}
	c.tell(err, c.encoder.AppendDisconnect)
}

// tell writes the last packet of a connection that err has ended.
func (c *connection) tell(err error, encode func([]byte, codec.Reason, string) []byte) {
	reason, ok := reasonFor(err)
	if !ok {
		return
	}
	if reason != codec.SessionTakenOver { // That is how clients reconnect.
		c.conn.Logger.Warn("closing an MQTT connection", "error", err)
	}
	if packet := encode(nil, reason, err.Error()); len(packet) > 0 {
		c.conn.Interrupt()
		_, _ = c.conn.Write(packet) // The client may be gone, and nothing follows.
	}
}

func (c *connection) read() error {
	c.reader.BeforeRead = func() error {
		c.sink.settleAcknowledged()
		return nil
	}
	for {
		p, err := c.nextPacket()
		if errors.Is(err, os.ErrDeadlineExceeded) && !c.conn.Interrupted() {
			return codec.Errorf(codec.KeepAliveTimeout, "nothing arrived for %s", c.reader.Timeout)
		}
		if err != nil {
			return err
		}
		// After a takeover, read on: a DISCONNECT that has already arrived still cancels the will.
		err = c.handle(p)
		if p.large.Release(); err != nil && (c.ctx.Err() == nil || p.Type == codec.TypeDisconnect) {
			return err
		}
	}
}

func (c *connection) nextPacket() (packet, error) {
	header, err := codec.DecodeHeader(c.reader.Buffered())
	for err == nil && header.Size == 0 {
		if err = c.reader.Fill(); err == nil {
			header, err = codec.DecodeHeader(c.reader.Buffered())
		}
	}
	if err == nil {
		err = c.checkHeader(header)
	}
	if err != nil {
		return packet{}, err
	}
	if header.Type == codec.TypePublish && !c.reader.Fits(header.Size) {
		return c.readLargePublish(header)
	}
	data, err := c.reader.Next(header.Size)
	if err != nil {
		return packet{}, err
	}
	return packet{Header: header, body: data[header.Length:]}, nil
}

func (c *connection) checkHeader(header codec.Header) error {
	if c.session == nil && header.Type != codec.TypeConnect {
		return codec.Errorf(codec.ProtocolError, "the first packet is %s instead of CONNECT", header.Type)
	}
	limit := c.maxPacketSize()
	if header.Type != codec.TypePublish {
		limit = min(limit, c.conn.Options.MaxHeaderSize)
	}
	if header.Size > limit {
		return codec.Errorf(codec.PacketTooLarge, "a %s of %d bytes is over the limit of %d", header.Type, header.Size, limit)
	}
	return header.CheckFlags(c.encoder.Version)
}

func (c *connection) maxPacketSize() int {
	options := &c.conn.Options
	return min(options.MaxFrameSize, c.limits.MaxMessageSize+options.MaxHeaderSize, codec.MaxPacketSize)
}

func (c *connection) handle(p packet) error {
	header, body := p.Header, p.body
	if header.Type != codec.TypePubAck {
		c.sink.settleAcknowledged()
	}
	switch header.Type {
	case codec.TypePublish, codec.TypePubRel, codec.TypeSubscribe, codec.TypeUnsubscribe:
		return c.onRequest(p)
	case codec.TypePubAck, codec.TypePubRec, codec.TypePubComp:
		return c.onAck(header.Type, body)
	case codec.TypePingReq:
		if len(body) > 0 {
			return codec.Errorf(codec.MalformedPacket, "PINGREQ has a body")
		}
		c.link.Reply(codec.AppendPingResp(nil))
		return nil
	case codec.TypeDisconnect:
		_ = c.held.Wait() // serve reports its failure.
		return c.onDisconnect(body)
	case 0:
		return codec.Errorf(codec.MalformedPacket, "packet type 0 is reserved")
	default:
		return codec.Errorf(codec.ProtocolError, "a connected client cannot send %s", header.Type)
	}
}

// onRequest handles the packets that must keep their order.
func (c *connection) onRequest(p packet) error {
	if !c.held.Any() {
		if err := c.perform(p, false); !errors.Is(err, broker.ErrWouldHold) {
			return err
		}
	}
	kept := packet{p.Header, bytes.Clone(p.body), p.large.Retain()}
	c.held.Add(len(kept.body)+held.CostOf(kept.large), func() error {
		defer kept.large.Release()
		return c.perform(kept, true)
	})
	return c.held.Err()
}

func (c *connection) perform(p packet, mayHold bool) error {
	switch p.Type {
	case codec.TypePublish:
		return c.onPublish(p, mayHold)
	case codec.TypePubRel:
		return c.onPubRel(p.body)
	default:
		return c.onSubscription(p.Type, p.body)
	}
}

func (c *connection) onAck(t codec.Type, body []byte) error {
	ack, err := codec.DecodeAck(c.encoder.Version, body)
	switch {
	case err != nil:
		return err
	case t == codec.TypePubAck:
		c.sink.onPubAck(ack)
	case t == codec.TypePubComp:
		c.sink.onPubComp(ack.ID)
	default:
		return c.onPubRec(ack)
	}
	return nil
}

func (c *connection) onPubRec(ack codec.Ack) error {
	reason, answer, err := c.sink.onPubRec(ack)
	if err == nil && answer {
		c.confirm(codec.TypePubRel, codec.Ack{ID: ack.ID, Reason: reason})
	}
	return err
}

// confirm sends an acknowledgement once all that the client did before it is on disk.
func (c *connection) confirm(t codec.Type, ack codec.Ack) {
	var room [4]byte
	c.link.Confirm(c.encoder.AppendAck(room[:0], t, ack))
}

func (c *connection) onDisconnect(body []byte) error {
	var packet codec.Disconnect
	if err := packet.Decode(c.encoder.Version, body); err != nil {
		return err
	}
	expiry := packet.Properties.Number(codec.SessionExpiry, c.expiry)
	if c.expiry == 0 && expiry != 0 {
		return codec.Errorf(codec.ProtocolError, "DISCONNECT cannot keep a session that CONNECT gave no expiry interval")
	}
	c.expiry = expiry
	if packet.Reason == codec.Success {
		c.sendWill = false
	}
	return errDisconnected
}
