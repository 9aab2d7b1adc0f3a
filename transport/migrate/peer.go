package migrate

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/ferrymq/ferry/transport/internal/endpoint"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const (
	dialTimeout = 5 * time.Second
	// patience is how long a broker may take over any one step.
	patience = 30 * time.Second
	// maxFrameSize is far above what either broker takes by default, and is only allocated as it arrives.
	maxFrameSize = 1 << 30
	// ferryID is how ferry names itself in BrokerInfo.
	ferryID = "ferry"
)

// peer is an OpenWire connection to a broker, with one session. It is for one goroutine.
type peer struct {
	conn    net.Conn
	input   *serve.Reader
	decoder codec.Decoder
	encoder codec.Encoder
	output  []byte
	done    chan struct{}

	id         string
	commands   int32
	objects    int64
	isFerry    bool
	frameLimit int64
}

// refusal is a broker's answer that it will not do something.
type refusal struct{ codec.Exception }

func (r *refusal) Error() string { return strings.TrimPrefix(r.String(), "javax.jms.") }

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// connect logs in at the first of the broker's addresses that answers.
func connect(ctx context.Context, b Broker) (*peer, error) {
	addresses, _, err := endpoint.Parse(b.URL, false)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, address := range addresses {
		p, err := connectTo(ctx, address, b)
		if err == nil || isRefusal(err) {
			return p, err
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func connectTo(ctx context.Context, address endpoint.Address, b Broker) (*peer, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if address.TLS {
		dial = (&tls.Dialer{NetDialer: dialer, Config: b.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", address.HostPort)
	if err != nil {
		return nil, err
	}
	p := &peer{conn: conn, input: serve.NewReader(conn), done: make(chan struct{}), id: "ID:ferry-migrate-" + rand.Text() + ":1"}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = p.handshake(); err != nil {
		err = fmt.Errorf("%s does not answer in OpenWire: %w", address.HostPort, err)
	} else {
		err = p.logIn(b)
	}
	if err != nil {
		p.drop()
		return nil, err
	}
	return p, nil
}

func (p *peer) handshake() (err error) {
	offer := codec.Offer{Format: codec.Format{Version: codec.MaxVersion, Tight: true}, MaxInactivity: patience, InitialDelay: patience}
	if p.output, err = offer.Append(nil); err != nil {
		return err
	}
	if err := p.flush(); err != nil {
		return err
	}
	frame, err := p.readFrame(time.Now().Add(dialTimeout))
	if err != nil {
		return err
	}
	theirs, err := codec.DecodeOffer(frame)
	if err != nil {
		return err
	}
	agreed := offer.Agree(theirs)
	if agreed.Version < codec.MinVersion {
		return fmt.Errorf("it speaks version %d, and the oldest that will do is %d (ActiveMQ 5.6)", agreed.Version, codec.MinVersion)
	}
	p.decoder.Format, p.encoder.Format, p.frameLimit = agreed.Format, agreed.Format, theirs.MaxFrameSize
	keepAlive, err := agreed.Format.Append(nil, &codec.KeepAliveInfo{})
	if agreed.MaxInactivity > 0 && err == nil {
		go p.keepAlive(keepAlive, agreed.MaxInactivity/3)
	}
	return err
}

// keepAlive needs no lock, since a connection never mixes the bytes of two writes.
func (p *peer) keepAlive(frame []byte, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = p.conn.Write(frame) // the next real read or write reports a failure
		case <-p.done:
			return
		}
	}
}

func (p *peer) logIn(b Broker) error {
	if err := p.request(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: p.id}, ClientID: p.id, User: b.User, Password: b.Password}, nil); err != nil {
		return err
	}
	return p.request(&codec.SessionInfo{ID: codec.SessionID{Connection: p.id, Value: 1}}, nil)
}

// close logs out, so that the broker does not count what it had sent ahead as delivered.
func (p *peer) close() {
	if p.request(&codec.RemoveInfo{ID: &codec.ConnectionID{Value: p.id}, LastDelivered: codec.NoneDelivered}, nil) == nil &&
		p.queue(&codec.ShutdownInfo{}) == nil {
		_ = p.flush() // nothing depends on the farewell
	}
	p.drop()
}

func (p *peer) drop() {
	close(p.done)
	_ = p.conn.Close()
}

// queue numbers a command and adds it to the next flush.
func (p *peer) queue(command codec.Command) (err error) {
	p.commands = p.commands%math.MaxInt32 + 1
	command.Head().CommandID = p.commands
	before := len(p.output)
	p.output, err = p.encoder.Append(p.output, command)
	if size := int64(len(p.output) - before - codec.PrefixSize); p.frameLimit > 0 && size > p.frameLimit {
		p.output = p.output[:before]
		return fmt.Errorf("its %d bytes are over the broker's frame limit of %d", size, p.frameLimit)
	}
	return err
}

func (p *peer) flush() error {
	const piece = 1 << 20
	// The deadline allows for a slow link, and is lifted again for the keep-alives.
	err := p.conn.SetWriteDeadline(time.Now().Add(patience * time.Duration(1+len(p.output)/piece)))
	if err == nil {
		_, err = p.conn.Write(p.output)
	}
	p.output = p.output[:0]
	return errors.Join(err, p.conn.SetWriteDeadline(time.Time{}))
}

// errQuiet says that nothing began to arrive in time.
var errQuiet = errors.New("the broker does not answer")

func (p *peer) readFrame(deadline time.Time) ([]byte, error) {
	p.input.Timeout = 0
	if err := p.conn.SetReadDeadline(deadline); err != nil {
		return nil, err
	}
	prefix, err := p.input.Peek(codec.PrefixSize)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errQuiet
	} else if err != nil {
		return nil, err
	}
	size, err := codec.FrameSize(prefix, maxFrameSize)
	if err != nil {
		return nil, err
	}
	p.input.Timeout = patience
	return p.input.Next(size)
}

// next returns the next response or dispatch, which is valid until the next call.
func (p *peer) next(wait time.Duration) (codec.Object, error) {
	for deadline := time.Now().Add(wait); ; {
		frame, err := p.readFrame(deadline)
		if err != nil {
			return nil, err
		}
		object, err := p.decoder.Decode(frame)
		switch o := object.(type) {
		case *codec.KeepAliveInfo, *codec.ConnectionControl, *codec.ConsumerControl:
		case *codec.BrokerInfo:
			id, _ := o.ID.(*codec.BrokerID)
			p.isFerry = id != nil && id.Value == ferryID
		case *codec.ConnectionError:
			return nil, errors.New(o.Exception.String())
		case *codec.ShutdownInfo:
			return nil, errors.New("the broker is shutting down")
		default:
			return object, err
		}
	}
}

// request sends a command and waits for its response. visit, if set, gets that and all that comes before it.
func (p *peer) request(command codec.Command, visit func(codec.Object)) error {
	command.Head().ResponseRequired = true
	if err := p.queue(command); err != nil {
		return err
	}
	if err := p.flush(); err != nil {
		return err
	}
	for {
		object, err := p.next(patience)
		if err != nil {
			return err
		}
		if visit != nil {
			visit(object)
		}
		if id, err := answerIn(object); id == command.Head().CommandID || err != nil {
			return err
		}
	}
}

// answerIn returns the id of the command that o answers, if any, and the refusal if it is one.
func answerIn(o codec.Object) (int32, error) {
	switch o := o.(type) {
	case *codec.Response:
		return o.CorrelationID, nil
	case *codec.DataArrayResponse:
		return o.CorrelationID, nil
	case *codec.ExceptionResponse:
		return o.CorrelationID, &refusal{codec.Exception{Class: strings.Clone(o.Exception.Class), Message: strings.Clone(o.Exception.Message)}}
	}
	return 0, nil
}

func (p *peer) newConsumerID() codec.ConsumerID {
	p.objects++
	return codec.ConsumerID{Connection: p.id, Session: 1, Value: p.objects}
}

func (p *peer) closeConsumer(id codec.ConsumerID) error {
	return p.request(&codec.RemoveInfo{ID: &id, LastDelivered: codec.NoneDelivered}, nil)
}
