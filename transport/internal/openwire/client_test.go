package openwire

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const patience = 30 * time.Second

// server runs the protocol over a real broker.
type server struct {
	t       testing.TB
	node    *solo.Node
	options serve.Options
	clients int

	lock sync.Mutex
	log  bytes.Buffer
}

func start(t testing.TB, configure ...func(*broker.Config)) *server {
	return &server{t: t, node: solo.Start(t, configure...), options: serve.DefaultOptions()}
}

func (s *server) Write(p []byte) (int, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.log.Write(p)
}

func (s *server) logged() string {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.log.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// client speaks OpenWire by hand.
type client struct {
	t       testing.TB
	conn    net.Conn
	format  codec.Format
	id      string
	command int32
	sent    int64
	// backlog holds what arrived while a response was awaited.
	backlog []codec.Object
}

// dial returns a client that has exchanged offers. The test waits for its handler to end.
func (s *server) dial(offer codec.Offer) *client {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	defer func() { check(s.t, listener.Close()) }()
	near, err := net.Dial("tcp", listener.Addr().String())
	check(s.t, err)
	far, err := listener.Accept()
	check(s.t, err)
	conn := &serve.Conn{Conn: far, Socket: far.(*net.TCPConn), Options: s.options, Logger: slog.New(slog.NewTextHandler(s, nil))}
	handler, ended := Protocol.Start(s.node.Broker), make(chan struct{})
	go func() {
		defer close(ended)
		handler(conn)
		conn.Linger()
		_ = far.Close()
	}()
	s.t.Cleanup(func() {
		_ = near.Close()
		<-ended
	})

	s.clients++
	c := &client{t: s.t, conn: near, format: offer.Format, id: "ID:test:" + strconv.Itoa(s.clients)}
	frame, err := offer.Append(nil)
	check(s.t, err)
	c.write(frame)
	frame, err = c.readFrame()
	check(s.t, err)
	_, err = codec.DecodeOffer(frame)
	check(s.t, err)
	return c
}

var usual = codec.Offer{Format: codec.Format{Version: codec.MaxVersion, Tight: true}}

func (s *server) connect() *client {
	s.t.Helper()
	c := s.dial(usual)
	c.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, ClientID: c.id})
	return c
}

// reconnect comes back as old did, the way a failover client does.
func (s *server) reconnect(old *client) *client {
	s.t.Helper()
	c := s.dial(usual)
	c.id, c.command, c.sent = old.id, old.command, old.sent
	c.post(&codec.ConnectionControl{FaultTolerant: true})
	c.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, ClientID: c.id, FailoverReconnect: true})
	return c
}

func (c *client) write(frame []byte) {
	c.t.Helper()
	_, err := c.conn.Write(frame)
	check(c.t, err)
}

func (c *client) readFrame() ([]byte, error) {
	check(c.t, c.conn.SetReadDeadline(time.Now().Add(patience)))
	frame := make([]byte, codec.PrefixSize)
	if _, err := io.ReadFull(c.conn, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	_, err := io.ReadFull(c.conn, frame[codec.PrefixSize:])
	return frame, err
}

func (c *client) read() codec.Object {
	c.t.Helper()
	for {
		frame, err := c.readFrame()
		check(c.t, err)
		o, err := c.format.Decode(frame)
		check(c.t, err)
		if o.Type() != codec.TypeBrokerInfo {
			return o
		}
	}
}

func next[T codec.Object](c *client) T {
	c.t.Helper()
	if len(c.backlog) == 0 {
		c.backlog = append(c.backlog, c.read())
	}
	o, ok := c.backlog[0].(T)
	if !ok {
		c.t.Fatalf("got %T %+v, want a %T", c.backlog[0], c.backlog[0], o)
	}
	c.backlog = c.backlog[1:]
	return o
}

func (c *client) expectEnd() {
	c.t.Helper()
	check(c.t, c.conn.SetReadDeadline(time.Now().Add(patience)))
	_, err := io.Copy(io.Discard, c.conn)
	check(c.t, err)
}

// post sends a command, under a new number unless it is a replay that has one.
func (c *client) post(command codec.Command) {
	c.t.Helper()
	if command.Head().CommandID == 0 {
		c.command++
		command.Head().CommandID = c.command
	}
	frame, err := c.format.Append(nil, command)
	check(c.t, err)
	c.write(frame)
}

func (c *client) request(command codec.Command) codec.Object {
	c.t.Helper()
	command.Head().ResponseRequired = true
	c.post(command)
	for {
		o := c.read()
		if o.Type() >= codec.TypeResponse && o.Type() <= codec.TypeIntegerResponse {
			return o
		}
		c.backlog = append(c.backlog, o)
	}
}

func (c *client) ok(command codec.Command) {
	c.t.Helper()
	response := c.request(command)
	if r, ok := response.(*codec.Response); !ok || r.CorrelationID != command.Head().CommandID {
		c.t.Fatalf("%T was answered with %+v", command, response)
	}
}

func (c *client) refused(command codec.Command, class, text string) {
	c.t.Helper()
	response := c.request(command)
	if r, ok := response.(*codec.ExceptionResponse); !ok || !strings.HasSuffix(r.Exception.Class, "."+class) || !strings.Contains(r.Exception.Message, text) {
		c.t.Fatalf("%T was answered with %+v, want a %s that says %q", command, response, class, text)
	}
}

func queue(name string) message.Destination {
	return message.Destination{Kind: message.Queue, Name: name}
}

func (c *client) producerID() codec.ProducerID {
	return codec.ProducerID{Connection: c.id, Session: 1, Value: 1}
}

func (c *client) message(to, body string) *codec.Message {
	c.sent++
	return &codec.Message{
		Kind: codec.TypeBytesMessage, Producer: c.producerID(), ID: codec.MessageID{Producer: c.producerID(), Sequence: c.sent},
		Destination: queue(to), Content: []byte(body), Persistent: true, Priority: 4,
	}
}

func (c *client) send(to string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.ok(c.message(to, body))
	}
}

func (c *client) consume(from string, prefetch int32) codec.ConsumerID {
	c.t.Helper()
	id := codec.ConsumerID{Connection: c.id, Session: 1, Value: int64(c.command)}
	c.ok(&codec.ConsumerInfo{ID: id, Destination: queue(from), Prefetch: prefetch})
	return id
}

// expect receives these bodies. A * after one means that it is flagged as redelivered, and ? that it may be.
func (c *client) expect(bodies ...string) (ids []codec.MessageID) {
	c.t.Helper()
	for _, want := range bodies {
		dispatch := next[*codec.MessageDispatch](c)
		m, ok := dispatch.Message.(*codec.Message)
		if !ok {
			c.t.Fatalf("got no message, want %q", want)
		}
		got := string(m.Content)
		if strings.HasSuffix(want, "?") {
			got += "?"
		} else if dispatch.Redeliveries > 0 {
			got += "*"
		}
		if got != want {
			c.t.Fatalf("got %q, want %q", got, want)
		}
		ids = append(ids, m.ID)
	}
	return ids
}

func (c *client) expectNone() {
	c.t.Helper()
	if dispatch := next[*codec.MessageDispatch](c); dispatch.Message != nil {
		c.t.Fatalf("got %+v, want no message", dispatch.Message)
	}
}

// expectQueue checks all that is waiting in a queue, and leaves it there.
func (s *server) expectQueue(name string, bodies ...string) {
	s.t.Helper()
	c := s.connect()
	consumer := c.consume(name, 0)
	for _, body := range bodies {
		c.post(&codec.MessagePull{Consumer: consumer})
		c.expect(body)
	}
	c.post(&codec.MessagePull{Consumer: consumer, Timeout: -1})
	c.expectNone()
	c.logOut()
}

func (c *client) logOut() {
	c.t.Helper()
	c.ok(&codec.RemoveInfo{ID: &codec.ConnectionID{Value: c.id}, LastDelivered: codec.NoneDelivered})
}

func ackOf(consumer codec.ConsumerID, kind uint8, ids ...codec.MessageID) *codec.MessageAck {
	return &codec.MessageAck{Consumer: consumer, Kind: kind, First: ids[0], Last: ids[len(ids)-1], Count: int32(len(ids))}
}

func local(number int64) codec.TransactionID {
	return codec.TransactionID{Kind: codec.TypeLocalTransactionID, Value: number}
}

func step(id codec.TransactionID, step uint8) *codec.TransactionInfo {
	return &codec.TransactionInfo{ID: id, Step: step}
}
