package rest

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

// receiver is a session with one consumer, which takes a message only when a request asks for one.
type receiver struct {
	session  *broker.Session
	consumer *broker.Consumer
	arrivals chan arrival
	received uint64
	ended    chan struct{}
	err      error // why it ended
}

type arrival struct {
	message *message.Message
	large   *memory.Body // the body, if it is not in the message
	tag     broker.Tag
}

func openReceiver(ctx context.Context, b *broker.Broker, client broker.Client, wanted broker.Subscription) (*receiver, error) {
	session, err := b.Connect(ctx, client)
	if err != nil {
		return nil, err
	}
	r := &receiver{session: session, arrivals: make(chan arrival, 1), ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		r.err = session.Pump(r)
	}()
	if r.consumer, err = session.Subscribe(wanted); err != nil {
		session.Close(nil)
		return nil, err
	}
	return r, nil
}

// Deliver never waits, because there is credit for one message at a time.
func (r *receiver) Deliver(d *broker.Delivery) error {
	r.arrivals <- arrival{d.Message.Clone(), d.Large.Retain(), d.Tag}
	return nil
}

func (*receiver) Reply([]byte) error { return nil }
func (*receiver) Flush() error       { return nil }

// next returns a message, or none after the wait. One that is there already is returned however short the wait is.
func (r *receiver) next(ctx context.Context, wait time.Duration) (a arrival, err error) {
	r.consumer.Grant(r.received + 1)
	drained := make(chan struct{})
	defer time.AfterFunc(wait, func() { r.consumer.Drain(func() error { close(drained); return nil }) }).Stop()
	select {
	case a = <-r.arrivals:
	case <-drained:
		if len(r.arrivals) == 0 {
			return a, nil
		}
		a = <-r.arrivals
	case <-r.ended:
		return a, r.err
	case <-ctx.Done():
		return a, ctx.Err()
	}
	r.received++
	return a, nil
}

func (r *receiver) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// close gives back what the consumer holds. Up to seen, it counts as delivered.
func (r *receiver) close(seen broker.Tag) {
	r.consumer.Close(seen)
	r.session.Close(nil)
}
