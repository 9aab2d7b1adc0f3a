// Package intake is ferry's end of "ferry migrate": it stores what another broker held, each message once.
//
// A migration dials as a bridge does, with Property set. It chooses where messages go: a queue by DestinationInfo,
// a durable subscription by ConsumerInfo, or the schedule by the command Jobs. Each message is stored together with a
// note of its id, and one that is noted is answered as a Duplicate. The command Release drops those notes once the
// other broker has let the messages go. So ferry remembers only what an interrupted run left in doubt.
package intake

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// The properties of a migration's BrokerInfo.
const (
	// Property is the id of the broker at the migration's other end.
	Property = "ferryMigration"
	// SourceProperty is a name of that broker which outlasts its restarts.
	SourceProperty = "ferryMigrationSource"
)

// The texts of a ControlCommand.
const (
	Jobs    = "jobs"    // chooses the schedule
	Release = "release" // forgets the messages that were answered since the last release
	Finish  = "finish"  // forgets all for the chosen place, since the other broker has no more
	List    = "list"    // asks for a BrokerSubscriptionInfo
	Flush   = "flush"   // waits until the bridges have taken the other broker what its durable subscribers were due so far
)

// Duplicate is the result of the IntegerResponse to a message that ferry already had.
const Duplicate = 1

// Flow is the result of the IntegerResponse to the login: what bridges carry between ferry and the other broker.
type Flow int32

// The bits of a Flow.
const (
	Inward Flow = 1 << iota
	Outward
)

// Bridges are those between ferry and the other broker, which are up.
type Bridges struct {
	// Inward says that one brings messages from there, and Outward has the links that carry messages there.
	Inward  bool
	Outward []string
}

func (b Bridges) flow() (f Flow) {
	if b.Inward {
		f |= Inward
	}
	if len(b.Outward) > 0 {
		f |= Outward
	}
	return f
}

type connection struct {
	bridges   Bridges
	conn      *peer.Conn
	session   *broker.Intake
	converter codec.Converter

	// The chosen place, the notes that it has, and which of them this connection has answered for.
	space    string
	adoption *broker.Adoption
	inDoubt  map[string]string
	answered []string
}

// Serve serves a migration that has sent login, until it is over.
func Serve(b *broker.Broker, conn *peer.Conn, login *codec.ConnectionInfo, bridges Bridges) {
	ctx, cancel := context.WithTimeout(context.Background(), conn.Options.HandshakeTimeout)
	defer cancel()
	session, err := b.OpenIntake(ctx, broker.Client{
		Protocol: message.OpenWire, RemoteAddress: conn.RemoteAddr().String(), Interrupt: conn.Interrupt,
		Credentials: conn.Credentials(strings.Clone(login.User), strings.Clone(login.Password)), ConnectionID: login.ID.Value,
	})
	c := &connection{bridges: bridges, conn: conn, session: session}
	if err != nil {
		conn.Logger.Warn("refused a migration", "user", fmt.Sprintf("%.100s", login.User), "cause", err)
		_, _ = conn.Write(c.outcome(login.Header, 0, err)) // The connection is ending either way.
		return
	}
	session.Confirm(c.outcome(login.Header, int32(bridges.flow()), nil))
	running, stop := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	helpers.Go(func() { _ = session.Pump(sink{serve.NewWriter(conn.Conn)}) }) // Its failure interrupts the reader.
	helpers.Go(func() { conn.KeepAlive(running, session.Reply) })
	conn.Input.Timeout = 2 * conn.Terms.MaxInactivity
	for err == nil {
		err = c.serveCommand(running)
	}
	stop()
	conn.Interrupt()
	session.Close(nil)
	helpers.Wait()
}

func (c *connection) outcome(request codec.Header, result int32, err error) []byte {
	response := codec.Response{CorrelationID: request.CommandID}
	var reply codec.Object = &codec.IntegerResponse{Response: response, Result: result}
	if err != nil {
		reply = &codec.ExceptionResponse{Response: response, Exception: peer.ExceptionFor(err)}
	}
	frame, _ := c.conn.Terms.Format.Append(nil, reply) // Its one text is short.
	return frame
}

func (c *connection) serveCommand(ctx context.Context) error {
	frame, large, err := c.conn.ReadStreamed(c.conn.Options.MaxFrameSize)
	if err != nil {
		return err
	}
	defer large.Release()
	object, err := c.conn.Terms.Decode(frame)
	command, ok := object.(codec.Command)
	if !ok {
		return errors.Join(err, errors.New("no command"))
	}
	var result int32
	switch command := command.(type) {
	case *codec.Message:
		result, err = c.store(command, large)
	case *codec.DestinationInfo:
		if err = c.session.CheckSend(command.Destination); err == nil {
			err = c.choose(ctx, command.Destination.String(), nil)
		}
	case *codec.ConsumerInfo:
		err = c.adopt(ctx, command)
	case *codec.ControlCommand:
		err = c.control(ctx, command.Command)
	case *codec.ShutdownInfo:
		return errors.New("done")
	}
	if code := broker.CodeOf(err); code == broker.Unavailable || code == broker.Evicted {
		return err
	}
	if command.Head().ResponseRequired {
		c.session.Confirm(c.outcome(*command.Head(), result, err))
	}
	return nil
}

func (c *connection) choose(ctx context.Context, place string, adoption *broker.Adoption) error {
	// An earlier connection's notes may not be committed yet.
	if err := c.session.SyncAll(ctx); err != nil {
		return err
	}
	c.space = strings.Join([]string{"migration", c.session.User(), c.conn.Broker.Properties[SourceProperty], place}, "\x00")
	c.adoption, c.answered, c.inDoubt = adoption, nil, c.session.Notes(c.space)
	return nil
}

func (c *connection) adopt(ctx context.Context, info *codec.ConsumerInfo) error {
	adoption, err := c.session.Adopt(ctx, info.ClientID, broker.Subscription{
		Durable: info.SubscriptionName, Destination: info.Destination, Selector: info.Selector, NoLocal: info.NoLocal,
	})
	if err != nil {
		return err
	}
	return c.choose(ctx, info.ClientID+"\x00"+info.SubscriptionName, adoption)
}

func (c *connection) control(ctx context.Context, command string) error {
	switch command {
	case Jobs:
		return c.choose(ctx, Jobs, nil)
	case Release:
		for _, key := range c.answered {
			c.session.SetNote(c.space, key, "")
			delete(c.inDoubt, key)
		}
		c.answered = nil
	case Finish:
		c.session.DropNotes(c.space)
		c.answered, c.inDoubt = nil, nil
	case List:
		return c.list()
	case Flush:
		return c.flush(ctx)
	default:
		return fmt.Errorf("this ferry does not know the step %.40q of a migration: upgrade it", command)
	}
	return nil
}

// list marks as a browser a subscription that OpenWire has no words for.
func (c *connection) list() error {
	list := &codec.BrokerSubscriptionInfo{Subscriptions: []codec.Object{}}
	for _, d := range c.session.Durables() {
		info := &codec.ConsumerInfo{ClientID: d.ClientID, SubscriptionName: d.Name, Selector: d.Selector, Browser: d.ClientID == "" || len(d.Filters) == 0}
		var topics []string
		for i, f := range d.Filters {
			info.Browser = info.Browser || f.Extra != "" || i > 0 && f.NoLocal != info.NoLocal
			topics, info.NoLocal = append(topics, f.Pattern), f.NoLocal
		}
		info.Destination = message.Destination{Kind: message.Topic, Name: strings.Join(topics, ",")}
		if info.Browser {
			info.Destination.Name = ">"
		}
		list.Subscriptions = append(list.Subscriptions, info)
	}
	frame, err := c.conn.Terms.Format.Append(nil, list)
	if err == nil {
		c.session.Reply(frame)
	}
	return err
}

func (c *connection) store(w *codec.Message, large *memory.Body) (result int32, err error) {
	if c.space == "" {
		return 0, errors.New("the migration has not said where its messages go")
	}
	id := peer.Fingerprint(&w.ID, 0)
	key := hex.EncodeToString(id[:])
	if c.inDoubt[key] != "" {
		c.answered = append(c.answered, key)
		return Duplicate, nil
	}
	var m message.Message
	if err := c.converter.FromWire(w, &m); err != nil {
		return 0, &broker.Error{Code: broker.Invalid, Text: err.Error()}
	}
	large = content.Adopt(&m, w, large)
	tx, err := c.session.Begin()
	if err != nil {
		return 0, err
	}
	repeated, err := c.session.Relay(&m, broker.Relay{Tx: tx, Into: c.adoption, Large: large})
	if err != nil {
		tx.Rollback()
		return 0, err
	}
	tx.SetNote(c.space, key, "1")
	c.answered = append(c.answered, key)
	if repeated {
		result = Duplicate
	}
	return result, tx.Commit()
}

// sink is the output of a session that has no consumers.
type sink struct{ *serve.Writer }

func (sink) Deliver(*broker.Delivery) error { return nil }

func (s sink) Reply(frame []byte) error {
	_, err := s.Write(frame)
	return err
}
