package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
)

const (
	killRounds   = 4
	killProgress = 300  // acknowledgements between one fault and the next
	killBacklog  = 5000 // messages that wait through it all
	killInFlight = 10   // of those, held by a consumer
	killDeep     = 500  // the place in the backlog from which a message was never near that consumer
)

func TestKillsUnderLoadLoseNothing(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Nodes: 3})
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	dial := func() *client.Client { return killDial(ctx, t, cluster.FailoverURL()) }

	backlog := killFill(ctx, t, dial())
	holder := dial()
	held := killSubscribe(ctx, t, holder, "backlog", client.Prefetch(killInFlight))
	for range killInFlight {
		killReceive(ctx, t, held)
	}

	load := &killLoad{t: t, room: make(chan struct{}, 1000), fates: map[string]*killFate{}}
	sending, stopSending := context.WithCancel(ctx)
	consuming, stopConsuming := context.WithCancel(ctx)
	var producers, consumers sync.WaitGroup
	defer func() {
		cancel()
		producers.Wait()
		consumers.Wait()
	}()
	var kept []killMessage
	first, second := dial(), dial()
	producers.Go(func() { kept = load.produce(ctx, sending, first, "a", "kept") })
	producers.Go(func() { load.produce(ctx, sending, second, "b", "") })
	workers := []*client.Client{dial(), dial()}
	for _, worker := range workers {
		work := killSubscribe(ctx, t, worker, "work", client.Prefetch(100))
		for range 16 {
			consumers.Go(func() { load.consume(consuming, work) })
		}
	}

	for round := range killRounds {
		load.awaitProgress()
		killed := cluster.KillLeader()
		if round == 0 {
			// From now on only the cluster's own memory of the deliveries can flag them.
			_ = holder.Close(ctx)
		}
		load.awaitProgress()
		killed.Start()
		cluster.AwaitReady()
	}
	load.awaitProgress()
	for _, node := range cluster.Nodes {
		node.Pause() // So that none sees another die.
	}
	for _, node := range cluster.Nodes {
		node.Kill()
	}
	for _, node := range cluster.Nodes {
		node.Start()
	}
	load.awaitProgress()
	stopSending()
	producers.Wait()
	harness.Eventually(t, load.allReceived)
	stopConsuming()
	consumers.Wait()
	for _, worker := range workers {
		_ = worker.Close(ctx)
	}
	load.checkLeftovers(ctx, dial())

	killDrain(ctx, t, dial(), "kept", kept, func(int, *client.Message) {})
	killDrain(ctx, t, dial(), "backlog", backlog, func(i int, m *client.Message) {
		if i < killInFlight && !m.Redelivered() || i >= killDeep && m.Redelivered() {
			t.Fatalf("message %d of the backlog has redelivered = %t", i, m.Redelivered())
		}
	})
}

type killMessage struct {
	body     string
	priority int
}

// killFate is what has happened to a message of the queue "work".
type killFate struct {
	deliveries int
	acked      bool // and that was confirmed
}

type killLoad struct {
	t    *testing.T
	room chan struct{} // keeps the producers near the consumers

	mu    sync.Mutex
	fates map[string]*killFate
	acks  int
}

// produce sends to the queue "work" until sending ends. It returns what it also sent to the queue named aside.
func (l *killLoad) produce(ctx, sending context.Context, c *client.Client, name, aside string) (sentAside []killMessage) {
	random := rand.New(rand.NewPCG(1, uint64(name[0])))
	confirmations := make([]*client.Confirmation, 0, 1024)
	send := func(queue string, m killMessage) {
		if confirmation, err := c.SendAsync(ctx, queue, []byte(m.body), client.Priority(m.priority)); err == nil {
			confirmations = append(confirmations, confirmation)
		}
	}
	for n := 0; sending.Err() == nil; n++ {
		select {
		case l.room <- struct{}{}:
		case <-sending.Done():
			continue
		}
		m := killMessage{name + strconv.Itoa(n), random.IntN(10)}
		l.mu.Lock()
		l.fates[m.body] = &killFate{}
		l.mu.Unlock()
		send("work", m)
		if aside != "" {
			sentAside = append(sentAside, m)
			send(aside, m)
		}
	}
	for _, confirmation := range confirmations {
		if err := confirmation.Wait(ctx); err != nil {
			l.t.Errorf("a send was never confirmed: %v", err)
			break
		}
	}
	return sentAside
}

func (l *killLoad) consume(ctx context.Context, work *client.Subscription) {
	for {
		m, err := work.Receive(ctx)
		if err == nil {
			err = l.settle(ctx, m)
		}
		if err != nil {
			if ctx.Err() == nil {
				l.t.Error(err)
			}
			return
		}
	}
}

func (l *killLoad) settle(ctx context.Context, m *client.Message) error {
	l.mu.Lock()
	fate := l.fates[string(m.Body)]
	if fate == nil {
		l.mu.Unlock()
		return fmt.Errorf("%q was never sent", m.Body)
	}
	if fate.deliveries++; fate.deliveries == 1 {
		<-l.room
	}
	again := fate.deliveries > 1
	l.mu.Unlock()

	err := m.Ack(ctx)
	switch {
	case errors.Is(err, client.ErrConnectionLost):
		return nil // It may be a delivery of the old leader's, noted here after a newer one.
	case err != nil:
		return err
	case again && !m.Redelivered():
		return fmt.Errorf("%s came again without the redelivered flag", m.Body)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if fate.acked {
		return fmt.Errorf("%s came again after its acknowledgement was confirmed", m.Body)
	}
	fate.acked = true
	l.acks++
	return nil
}

func (l *killLoad) awaitProgress() {
	l.t.Helper()
	acks := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.acks
	}
	want := acks() + killProgress
	harness.Eventually(l.t, func() error {
		if got := acks(); got < want {
			return fmt.Errorf("the load stalled at %d acknowledgements", got)
		}
		return nil
	})
}

func (l *killLoad) allReceived() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for body, fate := range l.fates {
		if fate.deliveries == 0 {
			return fmt.Errorf("%s was confirmed, and never came", body)
		}
	}
	return nil
}

// checkLeftovers looks through what is still in the queue for a message whose acknowledgement was confirmed.
func (l *killLoad) checkLeftovers(ctx context.Context, c *client.Client) {
	l.t.Helper()
	rest := killSubscribe(ctx, l.t, c, "work", client.Header{Name: "browser", Value: "true"})
	for m := killReceive(ctx, l.t, rest); m.Header("browser") != "end"; m = killReceive(ctx, l.t, rest) {
		if l.fates[string(m.Body)].acked {
			l.t.Fatalf("%s is back after its acknowledgement was confirmed", m.Body)
		}
		m.AckNoWait()
	}
}

func killFill(ctx context.Context, t *testing.T, c *client.Client) (sent []killMessage) {
	t.Helper()
	random := rand.New(rand.NewPCG(2, 0))
	for n := range killBacklog {
		m := killMessage{strconv.Itoa(n), random.IntN(10)}
		if _, err := c.SendAsync(ctx, "backlog", []byte(m.body), client.Priority(m.priority)); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, m)
	}
	if err := c.Close(ctx); err != nil {
		t.Fatal(err)
	}
	return sent
}

// killDrain checks that a queue holds exactly what was sent, by priority and then in order.
func killDrain(ctx context.Context, t *testing.T, c *client.Client, queue string, sent []killMessage, inspect func(int, *client.Message)) {
	t.Helper()
	if err := c.Send(ctx, queue, []byte("the end"), client.Priority(0)); err != nil {
		t.Fatal(err)
	}
	sent = append(sent, killMessage{"the end", 0})
	s, place := killSubscribe(ctx, t, c, queue), 0
	for priority := 9; priority >= 0; priority-- {
		for _, want := range sent {
			if want.priority != priority {
				continue
			}
			m := killReceive(ctx, t, s)
			if string(m.Body) != want.body {
				t.Fatalf("message %d of %s is %s with priority %s, want %+v", place, queue, m.Body, m.Header("priority"), want)
			}
			inspect(place, m)
			m.AckNoWait()
			place++
		}
	}
}

func killDial(ctx context.Context, t *testing.T, url string) *client.Client {
	t.Helper()
	c, err := client.Dial(ctx, url, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

func killSubscribe(ctx context.Context, t *testing.T, c *client.Client, queue string, headers ...client.Header) *client.Subscription {
	t.Helper()
	s, err := c.Subscribe(ctx, queue, headers...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func killReceive(ctx context.Context, t *testing.T, s *client.Subscription) *client.Message {
	t.Helper()
	m, err := s.Receive(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return m
}
