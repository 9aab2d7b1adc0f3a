package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/harness"
)

// amqpFailover runs work on whichever node leads, again and again, until it succeeds.
func amqpFailover(ctx context.Context, addresses []string, work func(*amqp.Session) error) (err error) {
	attempt := func(address string) error {
		conn, err := amqp.Dial(ctx, "amqp://"+address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		session, err := conn.NewSession(ctx, nil)
		if err != nil {
			return err
		}
		return work(session)
	}
	for i := 0; ctx.Err() == nil; i++ {
		if err = attempt(addresses[i%len(addresses)]); err == nil {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// amqpLedger checks a stream of messages that each carry their own number.
type amqpLedger struct {
	t                   *testing.T
	next                atomic.Int64 // the numbers below it are taken by senders
	confirmed           atomic.Int64
	delivered, finished map[int64]bool
}

// send goes on from the number that the last connection left unconfirmed.
func (l *amqpLedger) send(ctx context.Context, total int64) func(*amqp.Session) error {
	n := l.next.Add(1) - 1
	return func(session *amqp.Session) error {
		sender, err := session.NewSender(ctx, "stream", nil)
		for err == nil && n < total {
			m := &amqp.Message{Value: n, ApplicationProperties: map[string]any{"_AMQ_DUPL_ID": fmt.Sprint(n)}}
			if err = sender.Send(ctx, m, nil); err == nil {
				l.confirmed.Add(1)
				n = l.next.Add(1) - 1
			}
		}
		return err
	}
}

// receive settles second, so that an acceptance which returns has been confirmed.
func (l *amqpLedger) receive(ctx context.Context, total int) func(*amqp.Session) error {
	return func(session *amqp.Session) error {
		receiver, err := session.NewReceiver(ctx, "stream", &amqp.ReceiverOptions{Credit: 20, SettlementMode: amqp.ReceiverSettleModeSecond.Ptr()})
		for err == nil && len(l.delivered) < total {
			var m *amqp.Message
			if m, err = receiver.Receive(ctx, nil); err != nil {
				break
			}
			n, _ := m.Value.(int64)
			if l.finished[n] || l.delivered[n] && m.Header.DeliveryCount == 0 {
				l.t.Errorf("message %d came again with delivery-count %d; acceptance confirmed: %v", n, m.Header.DeliveryCount, l.finished[n])
			}
			err = receiver.AcceptMessage(ctx, m)
			l.delivered[n], l.finished[n] = true, err == nil
		}
		return err
	}
}

func TestAMQPLosesNothingWhenTheLeaderDies(t *testing.T) {
	const total, senders = 600, 4
	c := harness.Start(t, harness.Options{Nodes: 3})
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	ledger := &amqpLedger{t: t, delivered: map[int64]bool{}, finished: map[int64]bool{}}
	run := func(role string, work func(*amqp.Session) error) {
		clients.Go(func() {
			if err := amqpFailover(ctx, c.Addresses(), work); err != nil {
				t.Errorf("the %s did not finish: %v", role, err)
			}
		})
	}
	leader := c.Leader()
	run("receiver", ledger.receive(ctx, total))
	for range senders {
		run("sender", ledger.send(ctx, total))
	}
	for ledger.confirmed.Load() < total/4 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	leader.Kill()
	t.Logf("the leader died after %d confirmed sends", ledger.confirmed.Load())
	clients.Wait()
	if len(ledger.delivered) != total {
		t.Errorf("%d of %d confirmed messages arrived", len(ledger.delivered), ledger.confirmed.Load())
	}
}
