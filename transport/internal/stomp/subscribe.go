package stomp

import (
	"errors"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
	"github.com/ferrymq/ferry/transport/internal/serve/destopt"
)

const (
	// optionPrefix makes a header of a consumer option.
	optionPrefix  = "activemq."
	durableHeader = optionPrefix + "subscriptionName"
)

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackCumulative
	ackIndividual
)

// subscription is shared with the pump. Only the reader uses consumer.
type subscription struct {
	number         uint64 // on this connection, from 1
	id             string
	named          bool // In 1.0 a subscription needs no id.
	mode           ackMode
	browser        bool
	destination    message.Destination
	consumer       *broker.Consumer
	quota          *quota          // nil without a limit
	transformation *transformation // of maps; nil for plain JSON

	// header is the subscription header of each MESSAGE, and ackPrefix the start of its ack id.
	header, ackPrefix string

	lastTag   atomic.Uint64 // the newest delivery that was written
	unsettled unsettled     // kept only before 1.2
}

type subscriptions struct {
	count    uint64
	byNumber map[uint64]*subscription
	byID     map[string]*subscription
	// lastAcked is the likeliest owner of the next ack id.
	lastAcked *subscription
}

func (s *subscriptions) add(sub *subscription) {
	if s.byNumber == nil {
		s.byNumber, s.byID = map[uint64]*subscription{}, map[string]*subscription{}
	}
	s.byNumber[sub.number] = sub
	if sub.named {
		s.byID[sub.id] = sub
	}
}

func (s *subscriptions) remove(sub *subscription) {
	delete(s.byNumber, sub.number)
	if sub.named {
		delete(s.byID, sub.id)
	}
	s.lastAcked = nil
}

// oldest returns the first subscription made of those that match, or nil.
func (s *subscriptions) oldest(matches func(*subscription) bool) (found *subscription) {
	for _, sub := range s.byNumber {
		if (found == nil || sub.number < found.number) && matches(sub) {
			found = sub
		}
	}
	return found
}

// holder returns a subscription on which that message waits for an ACK, or nil.
func (s *subscriptions) holder(key messageKey) *subscription {
	return s.oldest(func(sub *subscription) bool { return sub.unsettled.holds(key) })
}

func (c *connection) subscribe(f *frame) error {
	sub, prefetch, refused := c.open(f)
	// Nothing flows until the receipt is on its way, so that it comes before the first message.
	if err := c.answer(f, refused); err != nil || refused != nil {
		return err
	}
	if sub.quota == nil {
		sub.consumer.SetPrefetch(prefetch)
	} else {
		sub.quota.advance(sub.consumer, 0, 0)
	}
	return nil
}

// open makes a subscription that is given nothing yet.
func (c *connection) open(f *frame) (sub *subscription, prefetch int, err error) {
	if sub, err = c.newSubscription(f); err != nil {
		return nil, 0, err
	}
	wanted, err := readSubscription(f, sub)
	if err != nil {
		return nil, 0, err
	}
	prefetch, wanted.Prefetch = min(wanted.Prefetch, c.broker.Limits().MaxPrefetch), 0
	if sub.quota, err = readQuota(f, sub.mode, prefetch); err != nil {
		return nil, 0, err
	}
	if sub.mode == ackAuto && !sub.browser {
		c.conn.LimitSendBuffer()
	}
	if sub.consumer, err = c.session.Subscribe(wanted); err == nil {
		c.subscriptions.add(sub)
	}
	return sub, prefetch, err
}

func (c *connection) newSubscription(f *frame) (*subscription, error) {
	id, named := f.lookup("id")
	switch {
	case !named && c.version > v10:
		return nil, refuse("SUBSCRIBE needs the header id")
	case len(id) > maxNameLength:
		return nil, refuse("the subscription's id is over the limit of %d bytes", maxNameLength)
	case named && c.subscriptions.byID[id] != nil:
		return nil, refuse("the subscription id %.100q is already in use on this connection", id)
	}
	mode, err := parseAckMode(f)
	if err != nil {
		return nil, err
	}
	text, err := f.require("destination")
	if err != nil {
		return nil, err
	}
	destination, err := c.destinations.parse(text)
	if err != nil {
		return nil, err
	}
	c.subscriptions.count++
	sub := &subscription{number: c.subscriptions.count, id: strings.Clone(id), named: named, mode: mode, destination: destination.Clone()}
	sub.ackPrefix, sub.transformation = newAckPrefix(sub.number), transformationFor(f.get(transformationHeader))
	if named {
		sub.header = string(c.version.appendHeader(nil, "subscription", id))
	}
	return sub, nil
}

func parseAckMode(f *frame) (ackMode, error) {
	switch mode, given := f.lookup("ack"); {
	case !given, mode == "auto":
		return ackAuto, nil
	case mode == "client":
		return ackCumulative, nil
	case mode == "client-individual":
		return ackIndividual, nil
	default:
		return 0, refuse("the header ack is %.100q: want auto, client or client-individual", mode)
	}
}

// readSubscription collects what f asks of the broker, from its headers and its destination's options.
func readSubscription(f *frame, sub *subscription) (broker.Subscription, error) {
	request := broker.Subscription{Destination: sub.destination, AutoAck: sub.mode == ackAuto, Context: sub}
	settings := f.headers[:len(f.headers):len(f.headers)]
	_, options := destopt.Cut(f.get("destination"))
	for name, value := range destopt.Consumer(options) {
		settings = append(settings, header{optionPrefix + name, value})
	}
	for i, h := range settings {
		if repeats(settings[:i], h.name) {
			continue
		}
		if err := setSubscriptionHeader(&request, h); err != nil {
			return request, err
		}
	}
	sub.browser = request.Browse
	if request.Prefetch == 0 {
		request.Prefetch = defaultPrefetch(&request)
	}
	var err error
	request.Selector, err = coerced(request.Selector)
	return request, err
}

// setSubscriptionHeader passes over what it does not know, as ActiveMQ does for STOMP.
func setSubscriptionHeader(request *broker.Subscription, h header) error {
	option, isOption := strings.CutPrefix(h.name, optionPrefix)
	switch {
	case h.name == durableHeader, h.name == "activemq.subcriptionName": // ActiveMQ long had the misspelling.
		if request.Durable = h.value; h.value == "" {
			return refuse("the header %s is empty", h.name)
		}
	case isOption, h.name == "selector", h.name == "browser":
		if err := destopt.Set(request, option, h.value); err != nil && !errors.Is(err, destopt.ErrUnknown) {
			return refuse("the header %s %v", h.name, err)
		}
	}
	return nil
}

// coerced returns the selector that compares text with numbers and booleans whichever protocol a
// message came by, as ActiveMQ does for STOMP. It is checked first, so that an error's position is right.
func coerced(text string) (string, error) {
	parsed, err := selector.Parse(text)
	if err != nil {
		return "", refuse("the header selector is not valid: %v", err)
	}
	if parsed == nil {
		return "", nil
	}
	return selector.Coercing + text, nil
}

func defaultPrefetch(request *broker.Subscription) int {
	switch {
	case request.Browse:
		return settings.UsualBrowserPrefetch
	case request.Durable != "":
		return settings.UsualDurablePrefetch
	case request.Destination.Kind.IsTopic():
		return settings.UsualTopicPrefetch
	default:
		return settings.UsualQueuePrefetch
	}
}

func (c *connection) unsubscribe(f *frame) error {
	if durable, ok := f.lookup(durableHeader); ok {
		return c.session.Unsubscribe(durable, false)
	}
	sub, err := c.findSubscription(f)
	if err != nil {
		return err
	}
	c.subscriptions.remove(sub)
	sub.consumer.Close(broker.AllSeen)
	return nil
}

func (c *connection) findSubscription(f *frame) (*subscription, error) {
	if id, ok := f.lookup("id"); ok {
		return c.subscriptionWithID(id)
	}
	text, ok := f.lookup("destination")
	if !ok || c.version > v10 {
		return nil, refuse("UNSUBSCRIBE needs the header id")
	}
	destination, err := c.destinations.parse(text)
	if err != nil {
		return nil, err
	}
	if sub := c.subscriptions.oldest(func(sub *subscription) bool { return sub.destination == destination }); sub != nil {
		return sub, nil
	}
	return nil, refuse("this connection has no subscription to %.100q", text)
}

func (c *connection) subscriptionWithID(id string) (*subscription, error) {
	if sub := c.subscriptions.byID[id]; sub != nil {
		return sub, nil
	}
	return nil, refuse("this connection has no subscription with the id %.100q", id)
}
