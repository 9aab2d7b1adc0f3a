package mqtt

import (
	"crypto/rand"
	"math"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

const (
	maxClientIDLength = 1024
	maxWillSize       = 192 << 10
	// maxWindow bounds the messages that a client has not acknowledged.
	maxWindow = 1024
)

// handshake answers the CONNECT, or returns the reason to refuse it.
func (c *connection) handshake() error {
	request, err := c.readConnect()
	if err != nil {
		return err
	}
	granted := c.negotiate(request)
	window := int(min(request.Properties.Number(codec.ReceiveMaximum, maxWindow), maxWindow))
	terms, err := termsOf(request)
	if err != nil {
		return err
	}
	if err := c.logIn(request, window); err != nil {
		return err
	}
	if request.Will != nil {
		_, destination := appendDestination(nil, request.Will.Topic)
		if err := c.link.CheckSend(destination); err != nil {
			return err
		}
	}
	if c.session, err = c.sessions.Claim(c.link, terms); err != nil {
		return err
	}
	present := c.session.Present
	c.clientID, c.expiry = request.ClientID, terms.Expiry
	c.sink = newSink(c, window)
	if err := c.resume(present); err != nil {
		if !present {
			c.expiry = 0 // It never began, so nothing of it is kept.
		}
		return err
	}
	if _, err := c.conn.Write(c.sink.appendReleases(c.encoder.AppendConnAck(nil, present, granted))); err != nil {
		return err
	}
	c.reader.Timeout = patience(request.KeepAlive)
	return c.conn.SetDeadline(time.Time{})
}

// patience is how long a client may be silent.
func patience(keepAlive uint16) time.Duration {
	return time.Duration(keepAlive) * 1500 * time.Millisecond
}

func (c *connection) readConnect() (*codec.Connect, error) {
	p, err := c.nextPacket()
	if err != nil {
		return nil, err
	}
	request := new(codec.Connect)
	err = request.Decode(p.body)
	c.encoder = codec.Encoder{
		Version: request.Version,
		MaxSize: int(min(request.Properties.Number(codec.MaximumPacketSize, codec.MaxPacketSize), codec.MaxPacketSize)),
		Terse:   request.Properties.Number(codec.RequestProblemInfo, 1) == 0,
	}
	switch {
	case err != nil:
		return nil, err
	case request.Properties.Has(codec.AuthMethod):
		return nil, codec.Errorf(codec.BadAuthMethod, "there is no enhanced authentication: use a password or a certificate")
	case len(request.ClientID) > maxClientIDLength:
		return nil, codec.Errorf(codec.BadClientID, "the client id is over the limit of %d bytes", maxClientIDLength)
	case request.ClientID == "" && request.Version < codec.V5 && !request.CleanStart:
		return nil, codec.Errorf(codec.BadClientID, "the client id is empty")
	}
	request.ClientID = strings.Clone(request.ClientID)
	return request, nil
}

// negotiate fills in what the client left to the server, and returns the properties of the CONNACK.
func (c *connection) negotiate(request *codec.Connect) []byte {
	properties := codec.AppendNumber(nil, codec.MaximumPacketSize, uint32(c.maxPacketSize()))
	properties = codec.AppendNumber(properties, codec.TopicAliasMaximum, maxAliases)
	if request.ClientID == "" {
		request.ClientID = "ferry-" + rand.Text()
		properties = codec.AppendText(properties, codec.AssignedClientID, request.ClientID)
	}
	if standIn := c.conn.Options.DefaultKeepAlive; request.KeepAlive == 0 && standIn > 0 {
		request.KeepAlive = uint16(min((standIn-1)/time.Second+1, 1<<16-1))
		properties = codec.AppendNumber(properties, codec.ServerKeepAlive, uint32(request.KeepAlive))
	}
	return properties
}

func termsOf(request *codec.Connect) (broker.SessionTerms, error) {
	r := broker.SessionTerms{CleanStart: request.CleanStart, KeepAlive: request.KeepAlive, Expiry: request.Properties.Number(codec.SessionExpiry, 0)}
	if request.Version < codec.V5 && !request.CleanStart {
		r.Expiry = math.MaxUint32
	}
	if request.Will == nil {
		return r, nil
	}
	if err := checkTopic(request.Will.Topic); err != nil {
		return r, err
	}
	var d draft
	if err := d.fill(request.Will, "", func() int64 { return 0 }); err != nil {
		return r, err
	}
	r.Will, r.WillDelay = append(d.AppendHeader(nil), d.Body...), request.Will.Properties.Number(codec.WillDelay, 0)
	if len(r.Will) > maxWillSize {
		return r, codec.Errorf(codec.PacketTooLarge, "the will is over the limit of %d bytes", maxWillSize)
	}
	return r, nil
}

func (c *connection) logIn(request *codec.Connect, window int) (err error) {
	c.link, err = c.conn.Connect(c.ctx, c.broker, broker.Client{
		Protocol:      message.MQTT,
		RemoteAddress: c.conn.RemoteAddr().String(),
		Credentials:   c.conn.Credentials(request.User, request.Password),
		ClientID:      request.ClientID,
		Evict:         true,
		MaxUnsettled:  window,
		Streams:       true,
		Interrupt:     c.interrupt,
	})
	return err
}

// resume attaches to what the session has stored, and waits until the session itself is stored.
func (c *connection) resume(present bool) error {
	if err := c.restoreSubscriptions(present); err != nil {
		return err
	}
	// This also waits for all that the last connection wrote.
	if err := c.link.Sync(c.ctx); err != nil {
		return err
	}
	if !present {
		return nil
	}
	stored, err := readNotes(c.link.Notes(c.session.Notes))
	if err != nil {
		c.conn.Logger.Error("an MQTT session's packet ids cannot be read, so its client is refused until it asks for a clean start", "client_id", c.clientID, "error", err)
		return codec.Errorf(codec.ImplementationError, "the stored session cannot be read (%v): connect with a clean start", err)
	}
	c.incoming.received = stored.received
	c.sink.packetIDs.restore(stored.sent, nowMillis())
	return nil
}
