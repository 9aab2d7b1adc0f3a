package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/bridge"
	"github.com/ferrymq/ferry/transport/client"
)

// site is a cluster of one node in this process.
type site struct {
	*solo.Node
	t       *testing.T
	server  *transport.Server
	address string
	bridges []bridge.Config
}

func newSite(t *testing.T, adjust ...func(*broker.Config)) *site {
	t.Helper()
	s := &site{t: t, Node: solo.Start(t, adjust...)}
	s.server = stomptest.Serve(t, s.Broker, nil)
	s.address = s.server.Addresses()[0]
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the bridges of %s: %+v", s.address, s.server.Bridges().Status())
		}
	})
	return s
}

func (s *site) restart() {
	s.Restart()
	harness.Eventually(s.t, func() error {
		if conn, err := net.Dial("tcp", s.address); err == nil {
			return fmt.Errorf("the port is still open: %w", conn.Close())
		}
		return nil
	})
	stomptest.Resume(s.t, s.server, s.Broker)
}

// dial adds a duplex bridge, as adjust changes it.
func (s *site) dial(address string, adjust ...func(*bridge.Config)) {
	s.t.Helper()
	c := bridge.Config{Name: "b" + strconv.Itoa(len(s.bridges)), URL: "static:(tcp://" + address + ")", Options: bridge.DefaultOptions()}
	c.Duplex = true
	for _, change := range adjust {
		change(&c)
	}
	if s.bridges = append(slices.Clone(s.bridges), c); bridge.Check(s.bridges) != nil {
		s.t.Fatal(bridge.Check(s.bridges))
	}
	s.server.Bridges().Configure(s.bridges)
}

func (s *site) await(what string, holds func(report.Bridge) bool) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if status := s.server.Bridges().Status(); !slices.ContainsFunc(status, holds) {
			return fmt.Errorf("no bridge %s: %+v", what, status)
		}
		return nil
	})
}

// awaitWanted waits until the site collects a topic for a bridge.
func (s *site) awaitWanted(topic string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if why, err := s.Broker.Admin(nil).Why(topic); err != nil || slices.ContainsFunc(why.Reasons, func(r report.Reason) bool {
			return r.Cause == report.NoConsumer && why.Messages == 0
		}) {
			return fmt.Errorf("nobody wants %s: %w", topic, err)
		}
		return nil
	})
}

func (s *site) awaitDepth(queue string, want int64) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if why, err := s.Broker.Admin(nil).Why(queue); why.Messages != want {
			return fmt.Errorf("%s has %d messages, want %d: %w", queue, why.Messages, want, err)
		}
		return nil
	})
}

func (s *site) client(id string) *client.Client {
	s.t.Helper()
	c, err := client.Dial(s.t.Context(), "tcp://"+s.address, client.Options{ClientID: id, HeartBeat: harness.Patience})
	must(s.t, err)
	s.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Close(ctx)
	})
	return c
}

// send sends the numbers from first up to end.
func (s *site) send(destination string, first, end int, headers ...client.Header) {
	s.t.Helper()
	c := s.client("")
	var last *client.Confirmation
	for i := first; i < end; i++ {
		var err error
		last, err = c.SendAsync(s.t.Context(), destination, []byte(strconv.Itoa(i)), headers...)
		must(s.t, err)
	}
	must(s.t, last.Wait(s.t.Context()))
}

func (s *site) subscribe(destination string, headers ...client.Header) *client.Subscription {
	s.t.Helper()
	subscription, err := s.client("").Subscribe(s.t.Context(), destination, headers...)
	must(s.t, err)
	return subscription
}

// expect receives the numbers from first up to end, in order.
func expect(t *testing.T, from *client.Subscription, first, end int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for i := first; i < end; i++ {
		m, err := from.Receive(ctx)
		if err != nil || string(m.Body) != strconv.Itoa(i) {
			t.Fatalf("got %v, %v, want %d", m, err, i)
		}
		if i == end-1 {
			must(t, m.Ack(ctx))
		} else {
			m.AckNoWait()
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func destinations(text string) []message.Destination { return message.ParseDestination(text).Parts() }

// wire is a proxy that can lose what comes back, and be cut.
type wire struct {
	address string
	mu      sync.Mutex
	deaf    bool
	closed  bool
	conns   []net.Conn
}

func newWire(t *testing.T, to string) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &wire{address: listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close(); w.set(false, true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", to)
			w.mu.Lock()
			if w.conns = append(w.conns, near); err != nil || w.closed {
				_ = near.Close()
			}
			w.mu.Unlock()
			if err == nil {
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
				go func() { _, _ = io.Copy(answers{w, near}, far); _ = near.Close() }()
			}
		}
	}()
	return w
}

type answers struct {
	*wire
	to io.Writer
}

func (a answers) Write(p []byte) (int, error) {
	a.mu.Lock()
	deaf := a.deaf
	a.mu.Unlock()
	if deaf {
		return len(p), nil
	}
	return a.to.Write(p)
}

func (w *wire) set(deaf, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deaf, w.closed = deaf, closed; closed {
		for _, conn := range w.conns {
			_ = conn.Close()
		}
	}
}
