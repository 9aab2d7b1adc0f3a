package mqtt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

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
		filters, _, _ := c.link.Durable(c.session.Subscription, false)
		c.sink.filters.restore(filters)
	}
	var err error
	c.subscriptions.own, err = c.link.Subscribe(broker.Subscription{Durable: c.session.Subscription, Resume: present, Prefetch: c.sink.window})
	for filter, g := range c.session.Shares {
		if err == nil {
			err = c.attachShare(filter, grant(g), c.sink.window)
		}
	}
	return err
}

// request is a SUBSCRIBE or UNSUBSCRIBE being carried out. Its unshared filters change in one step.
type request struct {
	codec.Subscribe
	reasons       []codec.Reason
	problem       string           // the first refusal
	put           map[string]grant // by pattern, as dropped is
	dropped       map[string]bool
	added         int   // of those put, the ones that are new
	unshared      []int // the filters that are among them
	sharesChanged bool
	retained      []string // the patterns to send retained messages for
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
	r := &request{Subscribe: packet, reasons: make([]codec.Reason, len(packet.Filters)), put: map[string]grant{}, dropped: map[string]bool{}}
	step, answer := c.subscribe, codec.TypeSubAck
	if t == codec.TypeUnsubscribe {
		step, answer = c.unsubscribe, codec.TypeUnsubAck
	}
	for i := range r.Filters {
		if err := step(r, i); err != nil && r.refuse(i, err) != nil {
			return err
		}
	}
	if r.sharesChanged {
		c.session.Save()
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
			m.consumer.SetPrefetch(c.sink.window)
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
		r.sharesChanged = true
		return c.joinShare(filter.Topic, g)
	}
	before, existed := r.put[pattern]
	if !existed {
		before, existed = c.sink.filters.find(pattern)
	}
	if limit := c.limits.MaxConsumers; !existed && c.sink.filters.count()+r.added >= limit {
		return codec.Errorf(codec.QuotaExceeded, "the session is at its limit of %d subscriptions", limit)
	}
	if !existed {
		r.added++
	}
	if !existed || before != g { // Most clients subscribe again each time that they connect.
		r.put[pattern], r.unshared = g, append(r.unshared, i)
	}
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
	_, existed := c.sink.filters.find(pattern)
	if shared {
		existed, r.sharesChanged = c.leaveShare(filter), true
	} else if existed = existed && !r.dropped[pattern]; existed {
		r.dropped[pattern], r.unshared = true, append(r.unshared, i)
	}
	if !existed {
		r.reasons[i] = codec.NoSubscriptionExisted
	}
	return nil
}

func (c *connection) applyFilters(r *request) (err error) {
	if len(r.unshared) == 0 {
		return nil
	}
	// The sink must know a filter before the first message for it comes.
	known, before := &c.sink.filters, map[string]grant{}
	var put []broker.Filter
	for pattern, g := range r.put {
		if old, existed := known.find(pattern); existed {
			before[pattern] = old
		}
		known.put(pattern, g)
		put = append(put, g.filter(pattern))
	}
	dropped := slices.Collect(maps.Keys(r.dropped))
	if c.subscriptions.own != nil {
		err = c.subscriptions.own.ChangeFilters(put, dropped)
	} else {
		c.subscriptions.own, err = c.link.Subscribe(broker.Subscription{Filters: put, Prefetch: c.sink.window})
	}
	if err != nil {
		dropped, r.retained = slices.Collect(maps.Keys(r.put)), nil
	}
	for _, pattern := range dropped {
		if old, existed := before[pattern]; existed {
			known.put(pattern, old)
		} else {
			known.drop(pattern)
		}
	}
	if err != nil && slices.ContainsFunc(r.unshared, func(i int) bool { return r.refuse(i, err) != nil }) {
		return err
	}
	return nil
}
