package amqp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

const (
	delayedDelivery = "DELAYED_DELIVERY"
	soleConnection  = "sole-connection-for-container"
	// closeExisting is the value of solePolicy by which a newcomer asks to replace the holder.
	solePolicy, closeExisting = "sole-connection-enforcement-policy", int64(1)

	minIdleTimeout = 100 * time.Millisecond
)

var offeredCapabilities = []string{"ANONYMOUS-RELAY", delayedDelivery, sharedSubscriptions, soleConnection}

// handshake takes the connection as far as the broker's open. It writes its own refusals.
func (c *connection) handshake() error {
	ctx, cancel := context.WithTimeout(context.Background(), c.conn.Options.HandshakeTimeout)
	defer cancel()
	credentials, err := c.negotiate(ctx)
	if err != nil {
		return err
	}
	reply := codec.Open{
		ContainerID:  "ferry-" + c.broker.ClusterID(),
		MaxFrameSize: uint32(c.frameLimit),
		ChannelMax:   maxChannel,
		IdleTimeout:  uint32(c.conn.Options.MaxInactivity.Milliseconds() / 2),
		Offered:      offeredCapabilities,
		Properties:   codec.Map{"product": "ferry", "queue-prefix": "queue://", "topic-prefix": "topic://"},
	}
	if err := c.open(ctx, credentials); err != nil {
		cause := explain(err)
		if cause == nil {
			return err
		}
		reply.Properties["amqp:connection-establishment-failed"] = true
		return errors.Join(err, c.say(codec.AppendClose(reply.Append(nil), cause)))
	}
	c.client.Reply(reply.Append(nil))
	return nil
}

func (c *connection) say(data []byte) error {
	_, err := c.conn.Write(data)
	return err
}

// negotiate exchanges protocol headers, with SASL between them if the client wants it.
func (c *connection) negotiate(ctx context.Context) (credentials access.Credentials, err error) {
	header, err := c.in.Next(len(codec.Header))
	if err != nil {
		return credentials, err
	}
	if string(header) == codec.SASLHeader {
		if credentials, err = c.sasl(ctx); err != nil {
			return credentials, err
		}
		if header, err = c.in.Next(len(codec.Header)); err != nil {
			return credentials, err
		}
	} else if credentials = c.conn.Credentials("", ""); string(header) == codec.Header {
		if err := c.broker.Authenticate(ctx, credentials); err != nil {
			return credentials, errors.Join(err, c.say([]byte(codec.SASLHeader)))
		}
	}
	// A client of another version takes our header for the answer, as all versions of AMQP prescribe.
	if string(header) != codec.Header {
		c.conn.Logger.Warn("refused a client of another AMQP version: ferry speaks AMQP 1.0", "version", fmt.Sprintf("%d", header[4:]))
		err = errors.New("the client does not speak AMQP 1.0")
	}
	return credentials, errors.Join(err, c.say([]byte(codec.Header)))
}

func (c *connection) sasl(ctx context.Context) (credentials access.Credentials, err error) {
	mechanisms := []string{"PLAIN", "ANONYMOUS"}
	if len(c.conn.Certificates) > 0 {
		mechanisms = slices.Insert(mechanisms, 0, "EXTERNAL")
	}
	// The header goes alone, since over WebSocket it must be a message of its own.
	if err := errors.Join(c.say([]byte(codec.SASLHeader)), c.say(codec.AppendSASLMechanisms(nil, mechanisms))); err != nil {
		return credentials, err
	}
	if credentials, err = c.readCredentials(mechanisms); err == nil {
		err = c.broker.Authenticate(ctx, credentials)
	}
	outcome := codec.SASLAccepted
	if code := broker.CodeOf(err); code == broker.Unavailable || code == broker.LimitReached || ctx.Err() != nil {
		outcome = codec.SASLUnavailable
	} else if err != nil {
		outcome = codec.SASLRefused
	}
	return credentials, errors.Join(err, c.say(codec.AppendSASLOutcome(nil, outcome)))
}

func (c *connection) readCredentials(offered []string) (none access.Credentials, err error) {
	frame, err := c.expect(codec.SASLInitFrame)
	if err != nil {
		return none, err
	}
	mechanism, response, err := frame.SASLInit()
	switch {
	case err != nil:
		return none, err
	case !slices.Contains(offered, mechanism):
		return none, fmt.Errorf("the SASL mechanism %.40q was not offered", mechanism)
	case mechanism != "PLAIN":
		return c.conn.Credentials("", ""), nil
	case len(response) == 0:
		if response, err = c.challenge(); err != nil {
			return none, err
		}
	}
	parts := strings.SplitN(string(response), "\x00", 3)
	if len(parts) != 3 {
		return none, errors.New("the SASL PLAIN response is malformed")
	}
	return c.conn.Credentials(parts[1], parts[2]), nil
}

func (c *connection) challenge() ([]byte, error) {
	if err := c.say(codec.AppendSASLChallenge(nil)); err != nil {
		return nil, err
	}
	frame, err := c.expect(codec.SASLResponseFrame)
	if err != nil {
		return nil, err
	}
	return frame.SASLResponse()
}

func (c *connection) expect(kind codec.Descriptor) (codec.Frame, error) {
	frame, err := c.readFrame()
	if err == nil && frame.Kind != kind {
		err = refusal(illegalState, "expected %s, not %s", kind, frame.Kind)
	}
	return frame, err
}

func (c *connection) open(ctx context.Context, credentials access.Credentials) error {
	frame, err := c.expect(codec.OpenFrame)
	if err != nil {
		return err
	}
	open, err := frame.Open()
	if err != nil {
		return malformed(err)
	}
	idle := time.Duration(open.IdleTimeout) * time.Millisecond
	switch {
	case open.MaxFrameSize < codec.MinMaxFrameSize:
		return refusal(invalidField, "max-frame-size is %d, under the minimum of %d", open.MaxFrameSize, codec.MinMaxFrameSize)
	case idle != 0 && idle < minIdleTimeout:
		return refusal(invalidField, "idle-time-out is %v, under the minimum of %v", idle, minIdleTimeout)
	case len(open.ContainerID) > maxNameLength:
		return refusal(invalidField, "container-id is over the limit of %d bytes", maxNameLength)
	}
	c.peerFrameLimit = int(min(open.MaxFrameSize, maxFrameSize))
	c.heartbeatInterval = idle / 2
	c.isQpidJMS = open.Properties["product"] == "QpidJMS"
	c.containerID = strings.Clone(open.ContainerID)
	return c.connect(ctx, &open, credentials)
}

// connect claims the container id as the client id. A container may have several connections
// unless it asks not to, so the later ones go without.
func (c *connection) connect(ctx context.Context, open *codec.Open, credentials access.Credentials) (err error) {
	sole := slices.Contains(open.Desired, soleConnection)
	client := broker.Client{
		Protocol:      message.AMQP,
		RemoteAddress: credentials.RemoteAddress,
		Credentials:   credentials,
		ClientID:      c.containerID,
		Evict:         sole && open.Properties[solePolicy] == closeExisting,
		Streams:       true,
		Interrupt:     c.conn.Interrupt,
	}
	c.client, err = c.conn.Connect(ctx, c.broker, client)
	if broker.CodeOf(err) == broker.ClientIDInUse {
		if sole {
			cause := explain(err)
			cause.Info = codec.Map{"invalid-field": codec.Symbol("container-id"), "sole-connection-enforcement": true}
			return cause
		}
		client.ClientID = ""
		c.client, err = c.conn.Connect(ctx, c.broker, client)
	}
	c.hasClientID = client.ClientID != ""
	return err
}
