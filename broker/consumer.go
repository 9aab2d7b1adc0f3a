package broker

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Subscription says what a consumer takes, and how.
type Subscription consume.Options

// Filter is one topic name or pattern of a subscription. A wildcard at its start
// never matches a name that starts with $, which MQTT keeps for special topics.
type Filter = fsm.Filter

// Tag numbers a consumer's deliveries in order, from 1. There may be gaps.
type Tag uint64

// AllSeen tells Consumer.Close that the client may have seen every delivery that reached the sink.
const AllSeen = Tag(consume.AllSeen)

// Consumer takes messages from queues and topics for a session.
type Consumer struct {
	session *Session
	inner   *consume.Consumer
	context any
}

// Subscribe opens a consumer. Its deliveries may reach the sink before Subscribe returns; to get
// a reply out first, subscribe with no prefetch, Confirm, and then SetPrefetch.
func (s *Session) Subscribe(options Subscription) (*Consumer, error) {
	return s.subscribe(options, MessageFilter{})
}

func (s *Session) subscribe(options Subscription, filter MessageFilter) (*Consumer, error) {
	c := &Consumer{session: s, context: options.Context}
	options.Context = c // by which the pump finds it
	request, err := consume.NewRequest(s.inner.Caller, consume.Options(options))
	if err == nil && filter.Accept != nil {
		request.Narrow(filter.Name, filter.Accept)
	}
	if err == nil {
		err = s.paced(func(w commit.Waiter) (err error) {
			if c.inner, err = s.inner.Receiver.Subscribe(request); err != nil {
				return err
			}
			return c.inner.Recover(w, request)
		})
	}
	if err != nil {
		return nil, s.refused(err)
	}
	return c, nil
}

// CheckRead says whether the session could subscribe to a name or pattern.
func (s *Session) CheckRead(d message.Destination) error { return s.refused(s.inner.CheckRead(d)) }

// SetPrefetch changes how many deliveries may be unsettled. With zero they flow only by Grant.
func (c *Consumer) SetPrefetch(n int) { c.ifOpen(func() { c.inner.SetPrefetch(n) }) }

// Grant allows deliveries until total of them have reached the sink since Subscribe. It can also take credit back.
func (c *Consumer) Grant(total uint64) { c.ifOpen(func() { c.inner.Grant(total) }) }

// Drain waits until the credit is used or no more messages are available, cancels
// what credit is left, and then runs then on the pump, behind the deliveries.
func (c *Consumer) Drain(then func() error) { c.ifOpen(func() { c.inner.Drain(then) }) }

// Close ends the consumer. Its unsettled messages go back, and those up to seen count as failed,
// since its application has had them. With AllSeen it is Abandon.
func (c *Consumer) Close(seen Tag) {
	if seen == AllSeen {
		c.Abandon(seen)
		return
	}
	c.ifOpen(func() { c.inner.Close(consume.Tag(seen), dispatch.Failed) })
}

// Abandon is Close for a client that got the deliveries up to written, and does not say which its application had.
// They are flagged as repeats. A single one counts as failed; several become suspects, which come again one at a time.
func (c *Consumer) Abandon(written Tag) { c.ifOpen(func() { c.inner.Abandon(consume.Tag(written)) }) }

// Withdraw is Abandon where no message can be the reason for closing, so they are only flagged.
func (c *Consumer) Withdraw(written Tag) {
	c.ifOpen(func() { c.inner.Close(consume.Tag(written), dispatch.Interrupted) })
}

// SetFilters changes the topics of a live or durable subscription. What is waiting for it stays.
func (c *Consumer) SetFilters(filters []Filter) error {
	filters, invalid := consume.CheckedFilters(c.session.inner.Caller, filters)
	return c.session.paced(func(commit.Waiter) error {
		if err := cmp.Or(c.inner.Err(), invalid); err != nil {
			return err
		}
		return c.inner.SetFilters(filters)
	})
}

// ChangeFilters is SetFilters at a cost that follows the change. It ends the subscriptions to the patterns
// in drop, and then makes or alters those in put. If it fails, nothing has changed.
func (c *Consumer) ChangeFilters(put []Filter, drop []string) error {
	put, invalid := consume.CheckedFilters(c.session.inner.Caller, put)
	return c.session.paced(func(commit.Waiter) error {
		if err := cmp.Or(c.inner.Err(), invalid); err != nil {
			return err
		}
		return c.inner.ChangeFilters(put, drop)
	})
}

// DeliverRetained gives the consumer the retained messages of the topics that a pattern matches.
// It waits for changes to them that are under way, but not for the consumer: they come as its subscription has room.
func (c *Consumer) DeliverRetained(pattern string) error {
	return c.session.paced(func(w commit.Waiter) error {
		if err := c.inner.Err(); err != nil {
			return err
		}
		return c.inner.DeliverRetained(w, pattern)
	})
}

// ifOpen is Session.ifOpen for a consumer.
func (c *Consumer) ifOpen(work func()) {
	c.session.ifOpen(func() {
		if !c.inner.Closed() {
			work()
		}
	})
}

// Prefetch returns how many deliveries may be unsettled, which a policy or a limit may have changed from what was asked.
func (c *Consumer) Prefetch() (n int) {
	c.ifOpen(func() { n = c.inner.Status().Prefetch })
	return n
}
