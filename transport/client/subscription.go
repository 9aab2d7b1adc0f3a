package client

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/go-stomp/stomp/v3/frame"
)

// Subscription is a stream of messages, which goes on after a failover.
type Subscription struct {
	client  *Client
	id      string
	request *frame.Frame
	// live says that the broker keeps nothing for it, so a lost link brings nothing back.
	live    bool
	arrived chan struct{} // wakes one receiver
	ended   chan struct{}

	// The client's mu guards the rest.
	opening   *operation
	confirmed bool // at least once
	inbox     []*Message
	err       error
}

// Subscribe starts receiving from a destination. Each message must be acknowledged: once the
// prefetch is used up, no more come until some are.
func (c *Client) Subscribe(ctx context.Context, destination string, headers ...Header) (*Subscription, error) {
	request, err := newFrame(frame.SUBSCRIBE, destination, headers, frame.Id, "", frame.Ack, frame.AckClientIndividual)
	if err != nil {
		return nil, err
	}
	if len(request.Header.GetAll(frame.Id)) > 1 || len(request.Header.GetAll(frame.Ack)) > 1 {
		return nil, errors.New(`the headers "id" and "ack" cannot be set`)
	}
	s := &Subscription{client: c, request: request, arrived: make(chan struct{}, 1), ended: make(chan struct{})}
	name := stompName(destination)
	s.live = request.Header.Get(durableHeader) == "" && !strings.Contains(name, ",") &&
		(strings.HasPrefix(name, "/topic/") || strings.HasPrefix(name, "/temp-topic/"))

	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		return nil, err
	}
	s.id = strconv.FormatUint(c.lastID+1, 10)
	request.Header.Set(frame.Id, s.id)
	c.subscriptions[s.id] = s
	opening := s.open()
	c.mu.Unlock()

	if err := opening.Wait(ctx); err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

// RemoveDurable deletes a durable subscription that is not open, with the messages it holds.
// If a failover hides the answer, the second try may be refused because the first succeeded.
func (c *Client) RemoveDurable(ctx context.Context, name string) error {
	c.mu.Lock()
	if err := c.err; err != nil {
		c.mu.Unlock()
		return err
	}
	op := c.start(repeated, frame.New(frame.UNSUBSCRIBE, frame.Id, name, durableHeader, name))
	c.mu.Unlock()
	return op.Wait(ctx)
}

// Receive waits for the next message.
func (s *Subscription) Receive(ctx context.Context) (*Message, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if m, err := s.poll(); m != nil || err != nil {
			return m, err
		}
		select {
		case <-s.arrived:
		case <-s.ended:
		case <-ctx.Done():
		}
	}
}

func (s *Subscription) poll() (*Message, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if len(s.inbox) == 0 {
		return nil, s.err
	}
	m := s.inbox[0]
	s.inbox[0], s.inbox = nil, s.inbox[1:]
	if len(s.inbox) > 0 {
		signal(s.arrived)
	}
	return m, nil
}

// Close stops the subscription, and gives back the messages that were not acknowledged.
// A durable subscription goes on collecting.
func (s *Subscription) Close(ctx context.Context) error {
	if op := s.leave(); op != nil {
		if err := op.Wait(ctx); !errors.Is(err, ErrConnectionLost) { // That ends a subscription just as well.
			return err
		}
	}
	return nil
}

// leave returns the UNSUBSCRIBE, if one is needed.
func (s *Subscription) leave() *operation {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.err != nil {
		return nil
	}
	s.end(ErrClosed)
	if c.pending[s.opening.id] != nil {
		c.finish(s.opening, ErrClosed)
	}
	return c.start(once, frame.New(frame.UNSUBSCRIBE, frame.Id, s.id))
}

// The caller of the remaining methods holds the client's mu.

func (s *Subscription) open() *operation {
	s.opening = s.client.start(repeated, s.request)
	s.opening.subscription = s
	return s.opening
}

func (s *Subscription) add(f incoming) {
	s.inbox = append(s.inbox, &Message{Body: f.body, headers: f.headers, subscription: s, link: s.client.link})
	signal(s.arrived)
}

// dropStale forgets the messages of a lost link, which the broker will deliver again.
func (s *Subscription) dropStale() {
	if !s.live {
		s.inbox = nil
	}
}

func (s *Subscription) end(err error) {
	if s.err == nil {
		delete(s.client.subscriptions, s.id)
		s.err, s.inbox = err, nil
		close(s.ended)
	}
}
