package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/endpoint"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// patience is how long a broker may take over any one step.
	patience = 30 * time.Second
	// maxFrameSize is far above what either broker takes by default, and is only allocated as it arrives.
	maxFrameSize = 1 << 30
	// ownPrefix starts the ids of a migration's connections.
	ownPrefix = "ID:ferry-migrate-"
)

// connection is an OpenWire connection to a broker, with one session. It is for one goroutine.
type connection struct {
	*peer.Conn
	decoder codec.Decoder
	encoder codec.Encoder
	output  []byte
	stop    context.CancelFunc

	id       string
	commands int32
	objects  int64
	// listeners get what is dispatched to each consumer, whatever is being waited for. Nil ends a browse or a pull.
	listeners map[codec.ConsumerID]func(*codec.Message)
}

// refusal is a broker's answer that it will not do something.
type refusal struct{ codec.Exception }

func (r *refusal) Error() string {
	return strings.TrimPrefix(strings.TrimPrefix(r.String(), "javax.jms."), "jakarta.jms.")
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// dial connects to the first of the broker's addresses that answers.
func dial(ctx context.Context, b Broker) (*connection, error) {
	addresses, _, err := endpoint.Parse(b.URL, false)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, address := range addresses {
		conn, err := peer.Dial(ctx, nil, address, b.TLS, patience, nil)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		c := &connection{Conn: conn, id: ownPrefix + rand.Text() + ":1", listeners: map[codec.ConsumerID]func(*codec.Message){}}
		c.decoder.Format, c.encoder.Format = conn.Terms.Format, conn.Terms.Format
		alive, stop := context.WithCancel(context.WithoutCancel(ctx))
		c.stop = stop
		// A connection never mixes the bytes of two writes, and the next real read or write reports a failure.
		go conn.KeepAlive(alive, func(frame []byte) { _, _ = conn.Write(frame) })
		return c, nil
	}
	return nil, errors.Join(failures...)
}

// connect logs in as an ordinary client, under a client id if one is given.
func connect(ctx context.Context, b Broker, clientID string) (*connection, error) {
	c, err := dial(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := c.logIn(b, clientID, nil); err != nil {
		c.drop()
		return nil, err
	}
	return c, nil
}

func (c *connection) logIn(b Broker, clientID string, visit func(codec.Object)) error {
	if clientID == "" {
		clientID = c.id
	}
	if err := c.request(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, ClientID: clientID, User: b.User, Password: b.Password}, visit); err != nil {
		return err
	}
	return errors.Join(
		c.queue(&codec.SessionInfo{ID: codec.SessionID{Connection: c.id, Value: 1}}),
		c.request(&codec.ProducerInfo{ID: c.producer()}, visit))
}

// logInAsBroker opens the connection as a bridge would, with those options.
func (c *connection) logInAsBroker(b Broker, properties peer.Properties, visit func(codec.Object)) error {
	info := &codec.BrokerInfo{ID: &codec.BrokerID{Value: c.id}, Name: "ferry-migrate", NetworkConnection: true, NetworkProperties: properties.String()}
	if err := c.queue(info); err != nil {
		return err
	}
	return c.logIn(b, "", visit)
}

func (c *connection) producer() codec.ProducerID {
	return codec.ProducerID{Connection: c.id, Session: 1, Value: 1}
}

// kind is what to call the broker.
func (c *connection) kind() string {
	if c.Broker.Ferry {
		return "ferry"
	}
	return "ActiveMQ"
}

// close logs out, so that the broker does not count what it had sent ahead as delivered.
func (c *connection) close() {
	if c.request(&codec.RemoveInfo{ID: &codec.ConnectionID{Value: c.id}, LastDelivered: codec.NoneDelivered}, nil) == nil &&
		c.queue(&codec.ShutdownInfo{}) == nil {
		_ = c.flush() // nothing depends on the farewell
	}
	c.drop()
}

func (c *connection) drop() {
	c.stop()
	_ = c.Close()
}

// queue numbers a command and adds it to the next flush.
func (c *connection) queue(command codec.Command) (err error) {
	c.commands = c.commands%math.MaxInt32 + 1
	command.Head().CommandID = c.commands
	before, limit := len(c.output), c.Terms.MaxFrameSize
	c.output, err = c.encoder.Append(c.output, command)
	if size := int64(len(c.output) - before - codec.PrefixSize); limit > 0 && size > limit {
		c.output = c.output[:before]
		return fmt.Errorf("its %d bytes are over the broker's frame limit of %d", size, limit)
	}
	return err
}

func (c *connection) flush() error {
	const piece = 1 << 20
	// The deadline allows for a slow link, and is lifted again for the keep-alives.
	err := c.SetWriteDeadline(time.Now().Add(patience * time.Duration(1+len(c.output)/piece)))
	if err == nil && len(c.output) > 0 {
		_, err = c.Write(c.output)
	}
	c.output = c.output[:0]
	return errors.Join(err, c.SetWriteDeadline(time.Time{}))
}

// errQuiet says that nothing began to arrive in time.
var errQuiet = errors.New("the broker does not answer")

// next returns the next response or dispatch, which is valid until the next call.
func (c *connection) next(wait time.Duration) (codec.Object, error) {
	for deadline := time.Now().Add(wait); ; {
		c.Input.Timeout = 0
		if err := c.SetReadDeadline(deadline); err != nil {
			return nil, err
		}
		if _, err := c.Input.Peek(codec.PrefixSize); errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, errQuiet
		}
		c.Input.Timeout = patience
		frame, err := c.ReadFrame(maxFrameSize)
		if err != nil {
			return nil, err
		}
		object, err := c.decoder.Decode(frame)
		switch o := object.(type) {
		case *codec.KeepAliveInfo, *codec.ConnectionControl, *codec.ConsumerControl, *codec.BrokerInfo:
		case *codec.ConnectionError:
			return nil, errors.New(o.Exception.String())
		case *codec.ShutdownInfo:
			return nil, errors.New("the broker is shutting down")
		case *codec.MessageDispatch:
			if listen := c.listeners[o.Consumer]; listen != nil {
				m, _ := o.Message.(*codec.Message)
				listen(m)
			}
			return object, nil
		default:
			return object, err
		}
	}
}

// await reads until done, and returns errQuiet if the broker says nothing for that long.
func (c *connection) await(quiet time.Duration, done func() bool) error {
	err := c.flush()
	for err == nil && !done() {
		_, err = c.next(quiet)
	}
	return err
}

// request sends a command and waits for its response. visit, if set, gets that and all that comes before it.
func (c *connection) request(command codec.Command, visit func(codec.Object)) error {
	command.Head().ResponseRequired = true
	if err := c.queue(command); err != nil {
		return err
	}
	if err := c.flush(); err != nil {
		return err
	}
	for {
		object, err := c.next(patience)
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
	case *codec.IntegerResponse:
		return o.CorrelationID, nil
	case *codec.DataArrayResponse:
		return o.CorrelationID, nil
	case *codec.ExceptionResponse:
		return o.CorrelationID, &refusal{codec.Exception{Class: strings.Clone(o.Exception.Class), Message: strings.Clone(o.Exception.Message)}}
	}
	return 0, nil
}

// openConsumer gives info its id. listen may be called before it returns.
func (c *connection) openConsumer(info *codec.ConsumerInfo, listen func(*codec.Message)) error {
	c.objects++
	info.ID = codec.ConsumerID{Connection: c.id, Session: 1, Value: c.objects}
	c.listeners[info.ID] = listen
	return c.request(info, nil)
}

func (c *connection) closeConsumer(id codec.ConsumerID) error {
	delete(c.listeners, id)
	return c.request(&codec.RemoveInfo{ID: &id, LastDelivered: codec.NoneDelivered}, nil)
}

// send sends a message of the migration's own, and waits until the broker has it.
func (c *connection) send(m *message.Message) error {
	c.objects++
	m.Origin, m.Kind, m.Producer, m.Sequence = message.OpenWire, message.NoBody, c.producer().String(), uint64(c.objects)
	var w codec.Message
	if err := new(codec.Converter).ToWire(m, c.encoder.Version, &w); err != nil {
		return err
	}
	return c.request(&w, nil)
}
