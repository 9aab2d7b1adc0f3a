package broker_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestProducersWaitForMemoryWhileConsumersGoOn(t *testing.T) {
	budget := memory.New(memory.MinLimit, t.TempDir())
	n := start(t, func(c *broker.Config) { c.Memory = budget })
	c := connect(t, n)
	c.send("q", "before")
	budget.Measured(memory.MinLimit)
	if err := c.Send(compose("q", "held"), broker.SendOptions{NoHold: true}); !errors.Is(err, broker.ErrWouldHold) {
		t.Fatalf("a send without memory got %v", err)
	}
	wantCode(t, n.Broker.MemoryUse().Shortage, broker.LimitReached, "max_memory (64.0 MiB)")
	sent := make(chan error)
	go func() { sent <- c.Send(compose("q", "after"), broker.SendOptions{}) }()
	c.consume("q", 10)
	ack(t, c.expect("before")[0])
	c.sync()
	budget.Measured(0)
	must(t, within(t, sent))
	c.expect("after")
}

func TestASpooledBodyReachesASinkThatDoesNotStream(t *testing.T) {
	budget := memory.New(0, t.TempDir())
	n := start(t, func(c *broker.Config) { c.Memory = budget })
	c := connect(t, n)
	c.consume("q", 1)
	c.consume("topic://t", 10)
	body := strings.Repeat("0123456789", 100_000)
	send := func(to string, tx *broker.Tx, options ...option) {
		spool := budget.NewSpool()
		spool.Add([]byte(body))
		defer spool.Body().Release()
		must(t, c.Send(compose(to, "", options...), broker.SendOptions{Large: spool.Body(), Tx: tx}))
	}
	send("q", nil)
	send("topic://t", nil)
	send("topic://t", nil, property(message.ScheduledDelay, "1"))
	tx, err := c.Begin()
	must(t, err)
	send("topic://t", tx)
	must(t, tx.Commit())
	for range 4 {
		if d := within(t, c.deliveries); string(d.Message.Body) != body {
			t.Fatalf("%d bytes came from %s", len(d.Message.Body), d.Message.Destination)
		}
	}
}
