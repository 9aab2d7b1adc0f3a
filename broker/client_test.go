package broker_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

// client is a session whose pump collects deliveries.
type client struct {
	*broker.Session
	t          testing.TB
	deliveries chan broker.Delivery
	ended      chan error
	// stall, while locked, keeps the pump from writing, like a client that does not read.
	stall sync.Mutex
}

func connect(t testing.TB, n *node, options ...broker.Client) *client {
	t.Helper()
	c, err := tryConnect(t, n, append(options, broker.Client{})[0])
	must(t, err)
	return c
}

func tryConnect(t testing.TB, n *node, options broker.Client) (*client, error) {
	s, err := n.Broker.Connect(t.Context(), options)
	if err != nil {
		return nil, err
	}
	return attach(t, s), nil
}

func attach(t testing.TB, s *broker.Session) *client {
	c := &client{Session: s, t: t, deliveries: make(chan broker.Delivery, 1<<15), ended: make(chan error, 1)}
	go func() { c.ended <- s.Pump(sink{c}) }()
	return c
}

type sink struct{ *client }

func (s sink) Deliver(d *broker.Delivery) error {
	kept := *d
	if d.Message != nil {
		kept.Message = d.Message.Clone()
	}
	s.deliveries <- kept
	return nil
}

func (sink) Reply([]byte) error { return nil }

func (s sink) Flush() error {
	s.stall.Lock()
	defer s.stall.Unlock()
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t testing.TB, err error, code broker.Code, text string) {
	t.Helper()
	if broker.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v with code %d, want code %d and %q", err, broker.CodeOf(err), code, text)
	}
}

func within[T any](t testing.TB, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until", what)
		}
	}
}

type option func(*message.Message)

func priority(p uint8) option   { return func(m *message.Message) { m.Priority = p } }
func group(name string) option  { return func(m *message.Message) { m.GroupID = name } }
func expiresAt(at int64) option { return func(m *message.Message) { m.Expiration = at } }

func property(name, value string) option {
	return func(m *message.Message) { m.Properties.Set(name, message.String(value)) }
}

func sentBy(producer string, sequence uint64) option {
	return func(m *message.Message) { m.Producer, m.Sequence = producer, sequence }
}

func compose(to, body string, options ...option) *message.Message {
	m := &message.Message{
		Destination: message.ParseDestination(to), Priority: message.DefaultPriority, Origin: message.STOMP, Body: []byte(body),
	}
	for _, o := range options {
		o(m)
	}
	return m
}

// post sends without waiting for the commit.
func (c *client) post(to, body string, options ...option) {
	c.t.Helper()
	must(c.t, c.Send(compose(to, body, options...), broker.SendOptions{}))
}

// send sends a message for each word of bodies, and waits for the commit.
func (c *client) send(to, bodies string, options ...option) {
	c.t.Helper()
	for _, body := range strings.Fields(bodies) {
		c.post(to, body, options...)
	}
	c.sync()
}

func (c *client) sync() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	must(c.t, c.Sync(ctx))
}

func (c *client) consume(from string, prefetch int, options ...broker.Subscription) *broker.Consumer {
	c.t.Helper()
	s := append(options, broker.Subscription{})[0]
	s.Destination, s.Prefetch = message.ParseDestination(from), prefetch
	consumer, err := c.Subscribe(s)
	must(c.t, err)
	return consumer
}

// expect waits for messages with the words of bodies, in that order.
func (c *client) expect(bodies string) (got []broker.Delivery) {
	c.t.Helper()
	for i, want := range strings.Fields(bodies) {
		d := within(c.t, c.deliveries)
		if d.Message == nil || string(d.Message.Body) != want {
			c.t.Fatalf("delivery %d of %.80q is %+v", i, bodies, d.Message)
		}
		got = append(got, d)
	}
	return got
}

// available returns all that the consumer can get now.
func (c *client) available(consumer *broker.Consumer) (got []broker.Delivery) {
	c.t.Helper()
	drained := make(chan struct{})
	consumer.Drain(func() error { close(drained); return nil })
	within(c.t, drained)
	for len(c.deliveries) > 0 {
		got = append(got, <-c.deliveries)
	}
	return got
}

// expectOnly is expect for all that the consumer can get now.
func (c *client) expectOnly(consumer *broker.Consumer, bodies string) []broker.Delivery {
	c.t.Helper()
	got := c.available(consumer)
	if !slices.Equal(bodiesOf(got), strings.Fields(bodies)) {
		c.t.Fatalf("got %.300q, want %.300q", strings.Join(bodiesOf(got), " "), bodies)
	}
	return got
}

func bodiesOf(deliveries []broker.Delivery) (bodies []string) {
	for _, d := range deliveries {
		if d.Message != nil {
			bodies = append(bodies, string(d.Message.Body))
		}
	}
	return bodies
}

func ack(t testing.TB, d broker.Delivery) {
	t.Helper()
	must(t, d.Consumer.Ack(broker.One(d.Tag), nil))
}

// holds checks what a queue has for a new consumer, and leaves it there.
func holds(t testing.TB, n *node, queue, bodies string) []broker.Delivery {
	t.Helper()
	c := connect(t, n)
	consumer := c.consume(queue, 10_000)
	defer consumer.Close(0)
	return c.expectOnly(consumer, bodies)
}

func (c *client) hangUp() {
	c.t.Helper()
	c.Close([]byte("bye"))
	must(c.t, within(c.t, c.ended))
}

func withPolicy(match string, p broker.Policy) func(*broker.Config) {
	p.Match = message.ParseDestination(match)
	return func(c *broker.Config) { c.Policies = append(c.Policies, p) }
}

func propertyOf(d broker.Delivery, name string) string {
	value, _ := d.Message.Properties.Get(name)
	return value.String()
}

var errTest = errors.New("planned failure")
