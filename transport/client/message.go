package client

import (
	"context"
	"errors"

	"github.com/go-stomp/stomp/v3/frame"
)

// Message is a message that was received.
type Message struct {
	Body []byte

	headers      headerLines
	subscription *Subscription
	link         *link
	settled      bool // guarded by the client's mu
}

// Header returns the value of a header such as message-id, destination or reply-to, or "".
func (m *Message) Header(name string) string { return m.headers.get(name) }

// Headers returns a copy of all the headers.
func (m *Message) Headers() map[string]string {
	headers := map[string]string{}
	for name, value := range m.headers.all {
		if _, repeated := headers[name]; !repeated {
			headers[name] = unescape(value)
		}
	}
	return headers
}

// Redelivered reports whether the message may have been delivered before.
func (m *Message) Redelivered() bool { return m.Header("redelivered") == "true" }

// Ack says that the message is dealt with. Once it returns nil, the message never comes again.
// After ErrConnectionLost it may, and the Subscription goes on.
func (m *Message) Ack(ctx context.Context) error { return m.settle(ctx, frame.ACK) }

// Nack says that the message cannot be dealt with. It is dead-lettered,
// or delivered again if its destination has a redelivery policy.
func (m *Message) Nack(ctx context.Context) error { return m.settle(ctx, frame.NACK) }

// AckNoWait is Ack without the wait, and far faster. If a failover overtakes it, the message comes
// again. A later Ack that succeeds covers it, unless the connection was lost in between.
func (m *Message) AckNoWait() {
	c := m.subscription.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if f, _ := m.settlement(frame.ACK); f != nil {
		c.unsureAcks = true
		c.post(c.encoder.encode(f))
	}
}

func (m *Message) settle(ctx context.Context, command string) error {
	c := m.subscription.client
	c.mu.Lock()
	f, err := m.settlement(command)
	if f == nil {
		c.mu.Unlock()
		return err
	}
	op := c.start(once, f)
	c.mu.Unlock()
	err = op.Wait(ctx)
	if errors.Is(err, ErrConnectionLost) && m.subscription.live {
		return nil
	}
	return err
}

// settlement returns the frame that settles m, if one can still be sent. The caller holds the client's mu.
func (m *Message) settlement(command string) (*frame.Frame, error) {
	s := m.subscription
	id, needed := m.headers.lookup(frame.Ack)
	switch {
	case m.settled:
		return nil, errors.New("the message is already acknowledged")
	case s.err != nil:
		return nil, s.err
	case s.client.err != nil:
		return nil, s.client.err
	case !needed, m.link != s.client.link && s.live:
		return nil, nil
	case m.link != s.client.link:
		return nil, ErrConnectionLost
	}
	m.settled = true
	return frame.New(command, frame.Id, id), nil
}
