package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/client"
)

func start(t *testing.T, adjust ...func(*broker.Config)) (context.Context, string) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	t.Cleanup(cancel)
	return ctx, stomptest.Serve(t, solo.Start(t, adjust...).Broker, nil).Addresses()[0]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(ctx context.Context, t *testing.T, url string, options client.Options) *client.Client {
	t.Helper()
	c, err := client.Dial(ctx, url, options)
	check(t, err)
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

func receive(ctx context.Context, t *testing.T, s *client.Subscription, body string) *client.Message {
	t.Helper()
	m, err := s.Receive(ctx)
	check(t, err)
	if string(m.Body) != body {
		t.Fatalf("got %q, want %q", m.Body, body)
	}
	return m
}

// proxy stands between a client and a broker, and can lose what the broker says.
type proxy struct {
	listener net.Listener
	deaf     atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{listener: listener}
	t.Cleanup(p.stop)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", target); err == nil {
				p.mu.Lock()
				p.conns = append(p.conns, near)
				p.mu.Unlock()
				// The broker's side is left open, as after a partition.
				go func() { _, _ = io.Copy(far, near) }()
				go func() { _, _ = io.Copy(lossy{near, &p.deaf}, far) }()
			}
		}
	}()
	return p
}

type lossy struct {
	io.Writer
	deaf *atomic.Bool
}

func (w lossy) Write(data []byte) (int, error) {
	if w.deaf.Load() {
		return len(data), nil
	}
	return w.Writer.Write(data)
}

func (p *proxy) address() string { return p.listener.Addr().String() }

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.deaf.Store(false)
}

func (p *proxy) stop() {
	_ = p.listener.Close()
	p.cut()
}

func TestSendsWhoseReceiptsWereLostAreStoredOnce(t *testing.T) {
	ctx, address := start(t)
	p := startProxy(t, address)
	c := dial(ctx, t, p.address(), client.Options{})
	watcher := stomptest.Dial(t, address).Subscribe("a")
	p.deaf.Store(true)
	var bodies []string
	var confirmations []*client.Confirmation
	for i := range 100 {
		confirmation, err := c.SendAsync(ctx, "a", []byte(strconv.Itoa(i)))
		check(t, err)
		bodies, confirmations = append(bodies, strconv.Itoa(i)), append(confirmations, confirmation)
	}
	watcher.Receive(bodies...)
	p.cut()
	for _, confirmation := range confirmations {
		check(t, confirmation.Wait(ctx))
	}
	watcher.ReceiveOnly("a")
}

func TestSubscriptionsAndReplyAddressesOutliveAConnection(t *testing.T) {
	ctx, address := start(t)
	p := startProxy(t, address)
	c := dial(ctx, t, p.address(), client.Options{ClientID: "a:b"})
	replies, err := c.Subscribe(ctx, "/temp-queue/replies")
	check(t, err)
	check(t, c.Send(ctx, "requests", []byte("ping"), client.Text(), client.Header{Name: "reply-to", Value: "/temp-queue/replies"}))
	server := stomptest.Dial(t, address).Subscribe("requests")
	replyTo := server.Receive("ping")[0].Headers["reply-to"]
	server.Send(replyTo, "first")
	stale := receive(ctx, t, replies, "first")

	p.cut()
	if err := stale.Ack(ctx); !errors.Is(err, client.ErrConnectionLost) {
		t.Fatalf("an ack on a lost connection gave %v", err)
	}
	again := receive(ctx, t, replies, "first")
	if stale.Redelivered() || !again.Redelivered() {
		t.Errorf("redelivered: %t, then %t", stale.Redelivered(), again.Redelivered())
	}
	check(t, again.Ack(ctx))
	server.Send(replyTo, "second")
	receive(ctx, t, replies, "second")
}

func TestSilentBrokerIsLeftForAnother(t *testing.T) {
	ctx, address := start(t)
	frozen, good := startProxy(t, address), startProxy(t, address)
	good.deaf.Store(true)
	c := dial(ctx, t, good.address()+","+frozen.address()+"?randomize=false", client.Options{HeartBeat: 100 * time.Millisecond})
	frozen.deaf.Store(true)
	good.deaf.Store(false)
	check(t, c.Send(ctx, "a", []byte("x")))
	stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "x")
}

func TestRefusalFailsOnlyWhatWasRefused(t *testing.T) {
	ctx, address := start(t, func(c *broker.Config) { c.Limits.MaxMessageSize = 10 })
	c := dial(ctx, t, address, client.Options{})
	var confirmations []*client.Confirmation
	for _, body := range []string{"before", strings.Repeat("x", 8<<20), "after"} {
		confirmation, err := c.SendAsync(ctx, "a", []byte(body))
		check(t, err)
		confirmations = append(confirmations, confirmation)
	}
	check(t, confirmations[0].Wait(ctx))
	_, subscribeErr := c.Subscribe(ctx, "a", client.Selector("a = = 1"))
	for cause, err := range map[string]error{"limit of 10": confirmations[1].Wait(ctx), "selector": subscribeErr} {
		if refused, ok := errors.AsType[*client.RefusedError](err); !ok || !strings.Contains(refused.Reason, cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	check(t, confirmations[2].Wait(ctx))
	stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "before", "after")
}

func TestCredentials(t *testing.T) {
	const password = `a:b\n`
	control, err := access.New(access.Config{Accounts: []access.Account{{Name: "ann", PasswordHash: harness.Hash(password)}}})
	check(t, err)
	ctx, address := start(t, func(c *broker.Config) { c.Access = control })
	dial(ctx, t, address, client.Options{User: "ann", Password: password})
	_, err = client.Dial(ctx, address, client.Options{User: "ann", Password: "wrong"})
	if _, ok := errors.AsType[*client.RefusedError](err); !ok {
		t.Fatalf("got %v", err)
	}
}

func TestTimeoutAndAttemptsEndTheWait(t *testing.T) {
	ctx, address := start(t)
	for _, option := range []string{"timeout=1000", "maxReconnectAttempts=0", "maxReconnectAttempts=3"} {
		p := startProxy(t, address)
		url := "failover:(" + p.address() + ")?" + option
		c := dial(ctx, t, url, client.Options{})
		p.stop()
		var both sync.WaitGroup
		both.Go(func() {
			if _, err := client.Dial(ctx, url, client.Options{}); !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), p.address()) {
				t.Errorf("%s: Dial gave %v", option, err)
			}
		})
		if err := c.Send(ctx, "a", nil); !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("%s: Send gave %v", option, err)
		}
		both.Wait()
	}
}

func TestCloseCoversEarlierSendsAndAcks(t *testing.T) {
	ctx, address := start(t)
	c := dial(ctx, t, address, client.Options{Window: 2})
	check(t, c.Send(ctx, "a", []byte("taken")))
	s, err := c.Subscribe(ctx, "queue://a")
	check(t, err)
	receive(ctx, t, s, "taken").AckNoWait()
	for _, body := range []string{"1", "2", "3"} {
		_, err := c.SendAsync(ctx, "a", []byte(body))
		check(t, err)
	}
	check(t, c.Close(ctx))
	stomptest.Dial(t, address).Subscribe("a").ReceiveOnly("a", "1", "2", "3")
	_, receiveErr := s.Receive(ctx)
	for _, err := range []error{receiveErr, c.Send(ctx, "a", nil), c.Close(ctx)} {
		if !errors.Is(err, client.ErrClosed) {
			t.Errorf("after Close got %v", err)
		}
	}
}

func TestDurableSubscription(t *testing.T) {
	ctx, address := start(t)
	c := dial(ctx, t, address, client.Options{ClientID: "c"})
	subscribe := func() *client.Subscription {
		s, err := c.Subscribe(ctx, "/topic/a", client.Durable("d"))
		check(t, err)
		return s
	}
	check(t, subscribe().Close(ctx))
	check(t, c.Send(ctx, "/topic/a", []byte("kept")))
	s := subscribe()
	receive(ctx, t, s, "kept")
	check(t, s.Close(ctx))
	check(t, c.RemoveDurable(ctx, "d"))
	s = subscribe()
	check(t, c.Send(ctx, "/topic/a", []byte("fresh")))
	check(t, receive(ctx, t, s, "fresh").Nack(ctx))
	stomptest.Dial(t, address).Subscribe("ActiveMQ.DLQ").Receive("fresh")
}

func TestReplyToARequesterThatHasGoneFailsOnlyThatSend(t *testing.T) {
	ctx, address := start(t)
	c := dial(ctx, t, address, client.Options{})
	check(t, c.Send(ctx, "requests", []byte("request")))
	requests, err := c.Subscribe(ctx, "requests")
	check(t, err)
	m, err := requests.Receive(ctx)
	check(t, err)
	err = c.Send(ctx, "/remote-temp-queue/ID:gone:1", []byte("reply"))
	if _, refused := errors.AsType[*client.RefusedError](err); !refused {
		t.Fatalf("want a refusal, got %v", err)
	}
	check(t, m.Ack(ctx))
	check(t, c.Close(ctx))
	stomptest.Dial(t, address).Subscribe("requests").ReceiveOnly("requests")
}
