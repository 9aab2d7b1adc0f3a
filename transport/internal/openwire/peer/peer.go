// Package peer is an OpenWire connection between ferry and another broker, as bridges and migrations use it.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/transport/internal/endpoint"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Greeting is how long a broker may take to accept a connection, and again to introduce itself.
const Greeting = 10 * time.Second

// maxGreetingSize bounds the frames of a handshake.
const maxGreetingSize = 1 << 20

// Conn is a connection on which the other broker has introduced itself.
type Conn struct {
	*serve.Conn
	Input *serve.Reader
	// Terms are the agreed ones. Their MaxFrameSize is the other broker's limit, or zero.
	Terms  codec.Offer
	Broker Broker
}

// Broker is what a broker says of itself.
type Broker struct {
	ID, Name string
	Ferry    bool
	// Properties are the options of the bridge that it has dialled with.
	Properties Properties
	Duplex     bool
}

// BrokerOf keeps none of info's memory.
func BrokerOf(info *codec.BrokerInfo) Broker {
	b := Broker{Name: strings.Clone(info.Name), Properties: ParseProperties(info.NetworkProperties), Duplex: info.Duplex}
	if id, ok := info.ID.(*codec.BrokerID); ok {
		b.ID = strings.Clone(id.Value)
	}
	b.Ferry = b.Properties[FerryProperty] != ""
	return b
}

// Dial connects to a broker. config is for an ssl:// address, and silence is how long either side may say nothing.
// With a budget, the caller releases Input in the end.
func Dial(ctx context.Context, from *host.Host, address endpoint.Address, config *tls.Config, silence time.Duration, budget *memory.Budget) (*Conn, error) {
	socket, err := connect(ctx, from, address, config)
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: &serve.Conn{Conn: socket, Encrypted: address.TLS, Options: serve.DefaultOptions(), Memory: budget}}
	c.Input = serve.NewReader(c.Conn)
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if err := c.handshake(silence); err != nil {
		_ = socket.Close()
		c.Input.Release()
		return nil, fmt.Errorf("%s does not answer in OpenWire: %w", address.HostPort, err)
	}
	return c, nil
}

func connect(ctx context.Context, from *host.Host, address endpoint.Address, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Greeting)
	defer cancel()
	if address.TLS { // which the simulation does not use
		return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address.HostPort)
	}
	return from.Dial(ctx, address.HostPort)
}

func (c *Conn) handshake(silence time.Duration) error {
	offer := codec.Offer{Format: codec.Format{Version: codec.MaxVersion, Tight: true}, MaxInactivity: silence, InitialDelay: time.Second}
	frame, err := offer.Append(nil)
	if err = errors.Join(err, c.SetDeadline(time.Now().Add(Greeting))); err != nil {
		return err
	}
	if _, err := c.Write(frame); err != nil {
		return err
	}
	if frame, err = c.ReadFrame(maxGreetingSize); err != nil {
		return err
	}
	theirs, err := codec.DecodeOffer(frame)
	if err != nil {
		return err
	}
	ferry := codec.OfferedByFerry(frame)
	c.Terms = offer.Agree(theirs)
	if c.Terms.MaxFrameSize = theirs.MaxFrameSize; c.Terms.Version < oldestVersion {
		return fmt.Errorf("it speaks version %d, and the oldest that will do is %d (ActiveMQ 5.6)", c.Terms.Version, oldestVersion)
	}
	if err := c.awaitIntroduction(); err != nil {
		return err
	}
	c.Broker.Ferry = ferry
	return c.SetDeadline(time.Time{})
}

const oldestVersion = 9

func (c *Conn) awaitIntroduction() error {
	for {
		frame, err := c.ReadFrame(maxGreetingSize)
		if err != nil {
			return err
		}
		object, err := c.Terms.Decode(frame)
		if err != nil {
			return err
		}
		if info, ok := object.(*codec.BrokerInfo); ok {
			c.Broker = BrokerOf(info)
			return nil
		}
	}
}

// ReadFrame returns the next frame, which is good until the next read.
func (c *Conn) ReadFrame(limit int) ([]byte, error) {
	frame, _, err := content.ReadFrame(c.Input, c.Terms.Format, limit, 0)
	return frame, err
}

// ReadStreamed is ReadFrame that may leave a message's content out of its frame. The caller releases that.
func (c *Conn) ReadStreamed(limit int) (frame []byte, large *memory.Body, err error) {
	return content.ReadFrame(c.Input, c.Terms.Format, limit, c.Options.MaxHeaderSize)
}

// KeepAlive hands send a keep-alive as often as the terms ask, until ctx ends.
func (c *Conn) KeepAlive(ctx context.Context, send func(frame []byte)) {
	frame, err := c.Terms.Format.Append(nil, &codec.KeepAliveInfo{})
	if c.Terms.MaxInactivity <= 0 || err != nil {
		return
	}
	ticker := time.NewTicker(max(c.Terms.MaxInactivity/3, 50*time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			send(frame)
		case <-ctx.Done():
			return
		}
	}
}
