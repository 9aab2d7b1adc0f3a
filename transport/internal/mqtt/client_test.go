package mqtt

import (
	"bufio"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

const deadline = 20 * time.Second

// server is a one-node cluster that speaks MQTT.
type server struct {
	t        testing.TB
	node     *solo.Node
	grace    time.Duration
	listener net.Listener
	handlers sync.WaitGroup
}

func start(t testing.TB, options ...func(*broker.Config)) *server {
	t.Helper()
	s := &server{t: t, node: solo.Start(t, options...), grace: time.Minute}
	s.listen()
	t.Cleanup(func() {
		_ = s.listener.Close()
		s.handlers.Wait()
	})
	return s
}

func (s *server) listen() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.listener = listener
	sessions := newFrontend(s.node.Broker, s.grace)
	s.handlers.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			s.handlers.Go(func() {
				defer socket.Close()
				conn := &serve.Conn{Conn: socket, Options: serve.DefaultOptions(), Logger: slog.Default()}
				newConnection(conn, sessions).serve()
			})
		}
	})
}

// failOver ends the term, and serves the next from what was stored.
func (s *server) failOver() {
	_ = s.listener.Close()
	s.node.Restart()
	s.listen()
}

// client speaks MQTT 5 one packet at a time, through Paho's codec.
type client struct {
	t       testing.TB
	socket  net.Conn
	input   *bufio.Reader
	connack *packets.Connack
	lastID  uint16
}

type option func(*packets.Connect)

func resume(c *packets.Connect) {
	c.CleanStart, c.Properties.SessionExpiryInterval = false, new(uint32(3600))
}

func expiry(seconds uint32) option {
	return func(c *packets.Connect) { c.Properties.SessionExpiryInterval = &seconds }
}

func receiveMaximum(n uint16) option {
	return func(c *packets.Connect) { c.Properties.ReceiveMaximum = &n }
}

func as(user string) option {
	return func(c *packets.Connect) {
		c.UsernameFlag, c.Username, c.PasswordFlag, c.Password = true, user, true, []byte("secret")
	}
}

func withWill(topic, body string, delay uint32) option {
	return func(c *packets.Connect) {
		c.WillFlag, c.WillTopic, c.WillMessage, c.WillQOS = true, topic, []byte(body), 1
		c.WillProperties = &packets.Properties{WillDelayInterval: &delay}
	}
}

func (s *server) dial() *client {
	s.t.Helper()
	socket, err := net.Dial("tcp", s.listener.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = socket.Close() })
	return &client{t: s.t, socket: socket, input: bufio.NewReader(socket)}
}

// try connects, whatever the answer.
func (s *server) try(id string, options ...option) *client {
	s.t.Helper()
	c := s.dial()
	connect := &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, CleanStart: true, Properties: &packets.Properties{}}
	for _, apply := range options {
		apply(connect)
	}
	c.send(connect)
	c.connack = expect[*packets.Connack](c)
	return c
}

func (s *server) connect(id string, options ...option) *client {
	s.t.Helper()
	c := s.try(id, options...)
	if c.connack.ReasonCode != 0 {
		s.t.Fatalf("refused: %v", c.connack)
	}
	return c
}

func (c *client) send(packet packets.Packet) {
	c.t.Helper()
	if _, err := packet.WriteTo(c.socket); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) read() (*packets.ControlPacket, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(deadline))
	return packets.ReadPacket(c.input)
}

func expect[T packets.Packet](c *client) T {
	c.t.Helper()
	packet, err := c.read()
	if err != nil {
		c.t.Fatalf("waiting for %T: %v", *new(T), err)
	}
	content, ok := packet.Content.(T)
	if !ok {
		c.t.Fatalf("got %v, want %T", packet, content)
	}
	return content
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (c *client) nextID() uint16 {
	c.lastID++
	return c.lastID
}

func (c *client) request(properties *packets.Properties, filters ...packets.SubOptions) string {
	c.t.Helper()
	c.send(&packets.Subscribe{PacketID: c.nextID(), Properties: properties, Subscriptions: filters})
	return string(expect[*packets.Suback](c).Reasons)
}

func (c *client) subscribe(filter string, qos byte) *client {
	c.t.Helper()
	same(c.t, "granted QoS", c.request(nil, packets.SubOptions{Topic: filter, QoS: qos}), string([]byte{qos}))
	return c
}

func (c *client) unsubscribe(filter string) byte {
	c.t.Helper()
	c.send(&packets.Unsubscribe{PacketID: c.nextID(), Topics: []string{filter}})
	return expect[*packets.Unsuback](c).Reasons[0]
}

// offer publishes at QoS 1 or 2, and returns the server's reason code.
func (c *client) offer(p *packets.Publish) byte {
	c.t.Helper()
	p.PacketID = c.nextID()
	c.send(p)
	if p.QoS == 1 {
		return expect[*packets.Puback](c).ReasonCode
	}
	reason := expect[*packets.Pubrec](c).ReasonCode
	if reason == 0 {
		c.send(&packets.Pubrel{PacketID: p.PacketID})
		same(c.t, "PUBCOMP", expect[*packets.Pubcomp](c).ReasonCode, 0)
	}
	return reason
}

func (c *client) publish(topic string, qos byte, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		same(c.t, "reason", c.offer(&packets.Publish{Topic: topic, QoS: qos, Payload: []byte(body)}), 0)
	}
}

// peek receives a message without acknowledging it.
func (c *client) peek(body string) *packets.Publish {
	c.t.Helper()
	p := expect[*packets.Publish](c)
	same(c.t, "body", string(p.Payload), body)
	return p
}

// take receives messages at QoS 0 or 1, and returns the last.
func (c *client) take(bodies ...string) (p *packets.Publish) {
	c.t.Helper()
	for _, body := range bodies {
		if p = c.peek(body); p.QoS == 1 {
			c.send(&packets.Puback{PacketID: p.PacketID})
		}
	}
	return p
}

// barrier returns once all that the client has sent is committed. It fails if anything else arrives first.
func (c *client) barrier() {
	c.t.Helper()
	c.unsubscribe("barrier")
}

func (c *client) expectDisconnect(reason byte) {
	c.t.Helper()
	same(c.t, "DISCONNECT", expect[*packets.Disconnect](c).ReasonCode, reason)
	c.expectEnd()
}

func (c *client) expectEnd() {
	c.t.Helper()
	if packet, err := c.read(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %v, %v, want the end of the connection", packet, err)
	}
}

func (c *client) disconnect() {
	c.t.Helper()
	c.send(&packets.Disconnect{})
	c.expectEnd()
}

// drop ends the connection without a DISCONNECT, and waits until the server has noticed.
func (c *client) drop() {
	c.t.Helper()
	_ = c.socket.(*net.TCPConn).CloseWrite()
	c.expectEnd()
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(deadline); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
