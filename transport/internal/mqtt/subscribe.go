package mqtt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// durableName names a stored session's subscription, under its client id.
const durableName = "mqtt"

// subscriptions are a connection's consumers.
type subscriptions struct {
	own    *broker.Consumer   // for all unshared filters; nil until it is needed
	shared map[string]*member // by topic filter
}

func (c *connection) restoreSubscriptions(present bool) error {
	if !c.session.Stored {
		return nil
	}
	if present {
		filters, _, _ := c.link.Durable(durableName, false)
		c.outbox.filters.Store(restoreFilterSet(filters))
	}
	var err error
	c.subscriptions.own, err = c.link.Subscribe(broker.Subscription{Durable: durableName, Resume: present, Prefetch: c.outbox.window})
	for filter, g := range c.session.Shares {
		if err == nil {
			err = c.attachShare(filter, g, c.outbox.window)
		}
	}
	return err
}

// request is a SUBSCRIBE or UNSUBSCRIBE being carried out. Its unshared filters change in one step.
type request struct {
	codec.Subscribe
	reasons  []codec.Reason
	problem  string // the first refusal
	grants   map[string]grant
	unshared []int    // the filters that changed grants
	retained []string // the patterns to send retained messages for
}

// refuse records why a filter failed. It returns err if that must end the connection instead.
func (r *request) refuse(filter int, err error) error {
	reason, ok := reasonFor(err)
	if !ok || reason == codec.ProtocolError || reason == codec.SessionTakenOver {
		return err
	}
	if reason == codec.BadTopicName {
		reason = codec.BadTopicFilter
	}
	r.reasons[filter], r.problem = reason, cmp.Or(r.problem, err.Error())
	return nil
}

func (c *connection) onSubscription(t codec.Type, body []byte) error {
	packet, err := codec.DecodeSubscribe(c.encoder.Version, t, body)
	if err != nil {
		return err
	}
	r := &request{Subscribe: packet, reasons: make([]codec.Reason, len(packet.Filters)), grants: c.outbox.filters.Load().editable()}
	step, answer := c.subscribe, codec.TypeSubAck
	if t == codec.TypeUnsubscribe {
		step, answer = c.unsubscribe, codec.TypeUnsubAck
	}
	shares := maps.Clone(c.session.Shares)
	for i := range r.Filters {
		if err := step(r, i); err != nil && r.refuse(i, err) != nil {
			return err
		}
	}
	if !maps.Equal(shares, c.session.Shares) {
		c.session.save(c.link)
	}
	if err := c.applyFilters(r); err != nil {
		return err
	}
	c.link.Confirm(c.encoder.AppendSubAck(nil, answer, r.ID, r.reasons, r.problem))
	return c.startFlow(r)
}

// startFlow sends what was already waiting for the new subscriptions.
func (c *connection) startFlow(r *request) error {
	for _, filter := range r.Filters {
		if m := c.subscriptions.shared[filter.Topic]; m != nil {
			m.consumer.SetPrefetch(c.outbox.window)
		}
	}
	for _, pattern := range r.retained {
		if err := c.subscriptions.own.DeliverRetained(pattern); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) subscribe(r *request, i int) error {
	filter := r.Filters[i]
	pattern, shared, err := parseFilter(filter.Topic)
	if err != nil {
		return err
	}
	if err := c.link.CheckRead(topicNamed(pattern)); err != nil {
		return err
	}
	g := newGrant(filter.Options, r.SubscriptionID)
	r.reasons[i] = codec.Reason(filter.Options.QoS())
	if shared {
		return c.joinShare(filter.Topic, g)
	}
	_, existed := r.grants[pattern]
	if limit := c.registry.limits.MaxConsumers; !existed && len(r.grants) >= limit {
		return codec.Errorf(codec.QuotaExceeded, "the session is at its limit of %d subscriptions", limit)
	}
	r.grants[pattern], r.unshared = g, append(r.unshared, i)
	if handling := filter.Options.RetainHandling(); handling == codec.SendRetained || handling == codec.SendRetainedIfNew && !existed {
		r.retained = append(r.retained, pattern)
	}
	return nil
}

func (c *connection) unsubscribe(r *request, i int) error {
	filter := r.Filters[i].Topic
	pattern, shared, err := parseFilter(filter)
	if err != nil {
		return err
	}
	_, existed := r.grants[pattern]
	if shared {
		existed = c.leaveShare(filter)
	} else if existed {
		delete(r.grants, pattern)
		r.unshared = append(r.unshared, i)
	}
	if !existed {
		r.reasons[i] = codec.NoSubscriptionExisted
	}
	return nil
}

func (c *connection) applyFilters(r *request) error {
	if maps.Equal(r.grants, c.outbox.filters.Load().grants) {
		return nil
	}
	// The outbox must know a filter before the first message for it comes.
	filters := newFilterSet(r.grants)
	before := c.outbox.filters.Swap(filters)
	var err error
	if c.subscriptions.own != nil {
		err = c.subscriptions.own.SetFilters(filters.forBroker())
	} else {
		c.subscriptions.own, err = c.link.Subscribe(broker.Subscription{Filters: filters.forBroker(), Prefetch: c.outbox.window})
	}
	if err != nil {
		c.outbox.filters.Store(before)
		r.retained = nil
		if slices.ContainsFunc(r.unshared, func(i int) bool { return r.refuse(i, err) != nil }) {
			return err
		}
	}
	return nil
}
