package amqp_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

const patience = 30 * time.Second

// site is a one-node broker, and go-amqp's way to it.
type site struct {
	*testing.T
	ctx     context.Context
	address string
}

func start(t *testing.T, configure ...func(*broker.Config)) *site {
	t.Helper()
	return startAt(t, "127.0.0.1:0", configure...)
}

func startAt(t *testing.T, listen string, configure ...func(*broker.Config)) *site {
	t.Helper()
	t.Parallel()
	address := serveAt(t, listen, configure...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &site{t, ctx, address}
}

func serveAt(t testing.TB, listen string, configure ...func(*broker.Config)) string {
	t.Helper()
	node := solo.Start(t, configure...)
	server, err := transport.New(transport.Config{Listen: []string{listen}, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = server.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(node.Broker) }()
	address := server.Addresses()[0]
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return address
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func (s *site) refused(err error, condition amqp.ErrCond, text string) {
	s.Helper()
	told, _ := errors.AsType[*amqp.Error](err)
	if link, ok := errors.AsType[*amqp.LinkError](err); ok {
		told = link.RemoteErr
	}
	if told == nil || told.Condition != condition || !strings.Contains(told.Description, text) {
		s.Fatalf("got %v, want %s that says %q", err, condition, text)
	}
}

func (s *site) dial(options *amqp.ConnOptions) (*amqp.Conn, *amqp.Session) {
	s.Helper()
	conn, err := amqp.Dial(s.ctx, "amqp://"+s.address, options)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(s.ctx, nil)
	s.must(err)
	return conn, session
}

func (s *site) session() *amqp.Session {
	s.Helper()
	_, session := s.dial(nil)
	return session
}

func (s *site) sender(session *amqp.Session, address string, options *amqp.SenderOptions) *amqp.Sender {
	s.Helper()
	sender, err := session.NewSender(s.ctx, address, options)
	s.must(err)
	return sender
}

func (s *site) receiver(session *amqp.Session, address string, options *amqp.ReceiverOptions) *amqp.Receiver {
	s.Helper()
	receiver, err := session.NewReceiver(s.ctx, address, options)
	s.must(err)
	return receiver
}

func text(body string) *amqp.Message {
	return &amqp.Message{Value: body, ApplicationProperties: map[string]any{"body": body}}
}

func (s *site) fill(address string, bodies ...string) {
	s.Helper()
	sender := s.sender(s.session(), address, nil)
	for _, body := range bodies {
		s.must(sender.Send(s.ctx, text(body), nil))
	}
}

func (s *site) take(receiver *amqp.Receiver, want string) *amqp.Message {
	s.Helper()
	m, err := receiver.Receive(s.ctx, nil)
	s.must(err)
	s.equal("body", m.Value, want)
	return m
}

// holds checks all that waits in a queue, by sending a marker behind it. It empties the queue.
func (s *site) holds(address string, want ...string) {
	s.Helper()
	s.fill(address, "end")
	conn, session := s.dial(nil)
	receiver := s.receiver(session, address, nil)
	for _, body := range append(want, "end") {
		s.must(receiver.AcceptMessage(s.ctx, s.take(receiver, body)))
	}
	s.must(conn.Close())
}

// peer speaks frame by frame, on channel 0, for what go-amqp cannot say.
type peer struct {
	*site
	conn   net.Conn
	in     *bufio.Reader
	window uint32
	frames uint32 // transfers received
	sent   uint32 // deliveries
}

func (s *site) socket() *peer {
	s.Helper()
	conn, err := net.Dial("tcp", s.address)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(patience)))
	return &peer{site: s, conn: conn, in: bufio.NewReader(conn), window: math.MaxInt32}
}

func (s *site) peer(open codec.Open, window uint32) *peer {
	s.Helper()
	p := s.socket()
	p.window = window
	p.write((&codec.Begin{IncomingWindow: window}).Append(open.Append([]byte(codec.Header)), 0))
	p.header(codec.Header)
	p.read(codec.OpenFrame)
	p.read(codec.BeginFrame)
	return p
}

func (s *site) plainPeer() *peer {
	s.Helper()
	return s.peer(codec.Open{}, math.MaxInt32)
}

func (p *peer) write(data []byte) {
	p.Helper()
	_, err := p.conn.Write(data)
	p.must(err)
}

func (p *peer) bytes(n int) []byte {
	p.Helper()
	data := make([]byte, n)
	_, err := io.ReadFull(p.in, data)
	p.must(err)
	return data
}

func (p *peer) header(want string) {
	p.Helper()
	p.equal("header", string(p.bytes(len(want))), want)
}

func (p *peer) next() *codec.Frame {
	p.Helper()
	head := p.bytes(codec.FrameHeaderSize)
	size, err := codec.FrameSize(head, math.MaxInt32)
	p.must(err)
	frame, err := codec.ParseFrame(append(head, p.bytes(size-len(head))...))
	p.must(err)
	if frame.Kind == codec.TransferFrame {
		p.frames++
	}
	return &frame
}

func (p *peer) read(want codec.Descriptor) *codec.Frame {
	p.Helper()
	frame := p.next()
	if frame.Kind != want {
		p.Fatalf("got %s, want %s", frame.Kind, want)
	}
	return frame
}

// decoded is for frames that the codec's own tests have shown it to read.
func decoded[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p *peer) attach(a codec.Attach) codec.Attach {
	p.Helper()
	p.write(a.Append(nil, 0))
	reply := decoded(p.read(codec.AttachFrame).Attach())
	if a.Role == codec.Sender && reply.Target != nil {
		p.read(codec.FlowFrame)
	}
	return reply
}

func (p *peer) receiveFrom(handle uint32, address string) {
	p.Helper()
	p.attach(codec.Attach{Handle: handle, Role: codec.Receiver, Source: &codec.Terminus{Address: address}})
}

func (p *peer) flow(f codec.Flow) {
	p.Helper()
	f.NextIncomingID, f.IncomingWindow = codec.Some(p.frames), p.window
	p.write(f.Append(nil, 0))
}

func credit(handle, count, credit uint32) codec.Flow {
	return codec.Flow{Handle: codec.Some(handle), DeliveryCount: codec.Some(count), Credit: codec.Some(credit)}
}

// quiet checks that the broker has nothing to say ahead of an echo.
func (p *peer) quiet() {
	p.Helper()
	p.flow(codec.Flow{Echo: true})
	p.equal("the echo's handle", decoded(p.read(codec.FlowFrame).Flow()).Handle.Set, false)
}

func (p *peer) transfer(t codec.Transfer, payload []byte) []byte {
	if t.Tag != nil {
		t.DeliveryID = codec.Some(p.sent)
		p.sent++
	}
	return append(t.Append(nil, 0, len(payload)), payload...)
}

// send returns the delivery's outcome.
func (p *peer) send(handle uint32, payload, transaction []byte) codec.State {
	p.Helper()
	p.write(p.transfer(codec.Transfer{Handle: handle, Tag: []byte{1}, State: codec.State{Transaction: transaction}}, payload))
	return decoded(p.read(codec.DispositionFrame).Disposition()).State
}

func encoded(body string) []byte { return decoded(text(body).MarshalBinary()) }

func (p *peer) take(want string) (id uint32, m *amqp.Message) {
	p.Helper()
	frame := p.read(codec.TransferFrame)
	m = new(amqp.Message)
	p.must(m.UnmarshalBinary(frame.Payload))
	p.equal("body", m.Value, want)
	return decoded(frame.Transfer()).DeliveryID.Value, m
}

func (p *peer) dispose(first, last uint32, settled bool, state codec.State) {
	p.Helper()
	p.write((&codec.Disposition{Role: codec.Receiver, First: first, Last: last, Settled: settled, State: state}).Append(nil, 0))
}

// detach returns the condition of the answer, if it has one.
func (p *peer) detach(handle uint32, closed bool) string {
	p.Helper()
	p.write((&codec.Detach{Handle: handle, Closed: closed}).Append(nil, 0))
	if cause := decoded(p.read(codec.DetachFrame).Detach()).Error; cause != nil {
		return cause.Condition
	}
	return ""
}

func (p *peer) close() {
	p.Helper()
	p.write(codec.AppendClose(nil, nil))
	p.equal("the cause of close", decoded(p.read(codec.CloseFrame).Cause()), (*codec.Error)(nil))
}
