package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// loginCommand is the id of the one request that is not a message.
const loginCommand = -1

// link is one connection to another broker. Its own goroutine reads, and its session's pump writes.
type link struct {
	*term
	conn    *peer.Conn
	session *broker.Bridge
	options Options
	record  *record
	self    string // this cluster's broker id
	id      string // of the connection that this side logs in with

	forwards, receives bool
	// peerLogin is the client id with which the other side has logged in.
	peerLogin string
	begun     bool
	advised   bool

	output    *output
	announcer *announcer
	receiver  *receiver
	forwarder *forwarder
}

func (t *term) newLink(conn *peer.Conn, session *broker.Bridge, options Options, r *record) *link {
	l := &link{term: t, conn: conn, session: session, options: options, record: r, self: t.broker.BrokerID(), id: "ID:ferry-bridge-" + rand.Text() + ":1"}
	l.output, l.announcer, l.receiver, l.forwarder = newOutput(l), newAnnouncer(l), newReceiver(l), newForwarder(l)
	return l
}

// post sends a command that promises nothing. Any goroutine may call it.
func (l *link) post(command codec.Object) { l.session.Reply(l.encode(command)) }

// answer confirms a request, once all that came before it is stored.
func (l *link) answer(request codec.Header) {
	if request.ResponseRequired {
		l.session.Confirm(l.encode(&codec.Response{CorrelationID: request.CommandID}))
	}
}

func (l *link) encode(command codec.Object) []byte {
	frame, err := l.conn.Terms.Format.Append(nil, command)
	if err != nil {
		l.record.failed(err)
	}
	return frame
}

// logIn opens this side's connection at the other broker, to send on and to hear of its consumers.
func (l *link) logIn(name, user, password string) {
	clientID := name + "_" + l.broker.Name() + "_outbound"
	if l.conn.Broker.Ferry {
		// The other side keeps its marks under this. A restored cluster has a new id, and so starts them afresh.
		clientID = l.broker.ClusterID() + "/" + l.session.Link()
	} else {
		// ActiveMQ may not have noticed yet that the last leader is gone, and would refuse the same id.
		clientID += "_" + rand.Text()[:8]
	}
	request := codec.Header{CommandID: loginCommand, ResponseRequired: !l.options.Duplex}
	l.post(&codec.ConnectionInfo{Header: request, ID: codec.ConnectionID{Value: l.id}, ClientID: clientID, User: user, Password: password})
	l.post(&codec.SessionInfo{ID: codec.SessionID{Connection: l.id, Value: 1}})
	l.post(&codec.ProducerInfo{ID: l.producer()})
	if !l.options.StaticBridge {
		l.post(l.forwarder.advisories.subscription())
	}
}

func (l *link) producer() codec.ProducerID {
	return codec.ProducerID{Connection: l.id, Session: 1, Value: 1}
}

// begin starts the work, once the login has succeeded.
func (l *link) begin() error {
	if l.begun {
		return nil
	}
	l.begun = true
	// What the link's last session did may not be committed yet.
	if err := l.session.Sync(l.ctx); err != nil {
		return err
	}
	l.receiver.loadMarks()
	l.session.WatchDemand(func(d broker.Demand) error {
		return cmp.Or(l.observe(localDemand(d)), l.announcer.update(virtualDemand(d)))
	})
	l.hub.join(l)
	l.record.cameUp(l)
	l.advise(true)
	if l.forwards {
		return l.forwarder.begin()
	}
	return nil
}

// advise tells the listeners to advisories of a bridge that sends from here.
func (l *link) advise(started bool) {
	if !l.forwards || l.advised == started {
		return
	}
	l.advised = started
	other := l.conn.Broker
	l.broker.AdviseBridge(advisory.Bridge{ID: other.ID, Name: other.Name, Address: l.conn.RemoteAddr().String(), Started: started, Duplex: other.Duplex})
}

// observe takes in, on the pump, a change of what is wanted here or beyond another link.
func (l *link) observe(d *demand) error {
	if l.forwards {
		l.forwarder.noteRival(d)
	}
	return l.announcer.update(d)
}

// run serves the link until it breaks or ctx ends, and returns why.
func (l *link) run(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, l.conn.Interrupt)
	l.receiver.ended = ctx.Done()
	var helpers sync.WaitGroup
	helpers.Go(func() { end(l.session.Pump(l.output)) })
	helpers.Go(func() { l.conn.KeepAlive(ctx, l.session.Reply) })
	if l.forwards {
		helpers.Go(func() { end(l.forwarder.tickUntil(ctx)) })
	}
	if err := l.read(); !l.conn.Interrupted() || !errors.Is(err, os.ErrDeadlineExceeded) {
		end(l.explain(err))
	}
	l.receiver.abandon()
	l.conn.Input.Release()
	l.hub.leave(l)
	l.advise(false)
	l.session.Close(nil)
	helpers.Wait()
	l.output.writer.Release()
	l.hub.stopCarryingReplies(l)
	end(nil)
	return context.Cause(ctx)
}

func (l *link) explain(err error) error {
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the other broker has been silent for %v", l.conn.Input.Timeout)
	case closed && !l.begun:
		return errors.New("the other broker closed the connection at the login: check the user and password, and its log")
	case closed:
		return errors.New("the other broker closed the connection")
	default:
		return err
	}
}

func (l *link) read() error {
	decoder := codec.Decoder{Format: l.conn.Terms.Format}
	if silence := l.conn.Terms.MaxInactivity; silence > 0 {
		l.conn.Input.Timeout = silence + time.Second
	}
	l.conn.Input.BeforeRead = func() error {
		decoder.Release()
		return cmp.Or(l.receiver.flush(), l.forwarder.flushAcks())
	}
	limit := max(l.conn.Options.MaxFrameSize, l.broker.Limits().MaxMessageSize+l.conn.Options.MaxHeaderSize)
	for {
		frame, large, err := l.conn.ReadStreamed(limit)
		if err != nil {
			return err
		}
		object, err := decoder.Decode(frame)
		if err == nil {
			err = l.serve(object, large)
		}
		if large.Release(); err != nil {
			return err
		}
	}
}

func (l *link) serve(object codec.Object, large *memory.Body) error {
	switch c := object.(type) {
	case *codec.Message:
		if c.Data != nil && isDemandAdvisory(c.Destination) {
			return l.heard(c)
		}
		return cmp.Or(l.begin(), l.receiver.receive(c, large))
	case *codec.MessageDispatch:
		if m, ok := c.Message.(*codec.Message); ok {
			return l.heard(m)
		}
	case *codec.Response:
		if c.CorrelationID == loginCommand {
			return l.begin()
		}
		l.forwarder.confirmed(c.CorrelationID)
	case *codec.ExceptionResponse:
		if c.CorrelationID == loginCommand {
			return fmt.Errorf("the other broker refused the login: %s", c.Exception.Message)
		}
		return l.forwarder.refused(c.CorrelationID, c.Exception)
	case *codec.ConnectionInfo: // the other end of a duplex bridge has started
		if l.peerLogin == "" {
			l.peerLogin = strings.Clone(c.ClientID)
		}
		return l.begin()
	case *codec.ConsumerInfo:
		l.announcer.subscribe(c)
		l.answer(c.Header)
	case *codec.BrokerSubscriptionInfo:
		if l.forwards {
			return cmp.Or(l.begin(), l.forwarder.syncDurables(c))
		}
	case *codec.KeepAliveInfo:
		if c.ResponseRequired {
			l.post(&codec.KeepAliveInfo{})
		}
	case *codec.ConnectionError:
		return fmt.Errorf("the other broker says: %s", c.Exception)
	case *codec.ShutdownInfo:
		return errors.New("the other broker has stopped the bridge")
	case codec.Command: // sessions, producers, and the acknowledgements of advisories, which are not held back
		l.answer(*c.Head())
	}
	return nil
}

func (l *link) heard(m *codec.Message) error {
	if !l.forwards {
		return nil
	}
	return cmp.Or(l.begin(), l.forwarder.advisories.heard(m))
}
