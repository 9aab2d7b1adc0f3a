package mqtt

import (
	"hash/crc32"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// A shared subscription is a shared durable subscription that is named after its topic filter.
// It lasts while any session, connected or not, is subscribed to it.
const (
	// sharesSpace lists them, so that a new leader finds those that it has no session for.
	sharesSpace = "mqtt-shares"
	// maxSharedFilters bounds the bytes of a session's shared topic filters, which its record holds.
	maxSharedFilters = 32 << 10
)

// member is a connection's part in a shared subscription, and its consumer's Context.
type member struct {
	filter   string
	source   uint32 // tells this subscription's copy of a message from the session's other copies
	grant    atomic.Uint64
	consumer *broker.Consumer
}

func sourceOf(filter string) uint32 { return crc32.ChecksumIEEE([]byte(filter)) | 1 }

// joinShare leaves a new member without prefetch, so that its backlog does not overtake the SUBACK.
func (c *connection) joinShare(filter string, g grant) error {
	if g.options().NoLocal() {
		return codec.Errorf(codec.ProtocolError, "a shared subscription cannot be no-local")
	}
	filter = strings.Clone(filter)
	if m := c.subscriptions.shared[filter]; m != nil {
		m.grant.Store(uint64(g))
		c.session.Shares[filter] = g
		return nil
	}
	size := len(filter)
	for other := range c.session.Shares {
		size += len(other)
	}
	if size > maxSharedFilters {
		return codec.Errorf(codec.QuotaExceeded, "the session's shared topic filters are over the limit of %d bytes", maxSharedFilters)
	}
	c.registry.holdShare(filter)
	if err := c.attachShare(filter, g, 0); err != nil {
		c.registry.releaseShare(filter)
		return err
	}
	if c.session.Shares == nil {
		c.session.Shares = map[string]grant{}
	}
	c.session.Shares[filter] = g
	return nil
}

func (c *connection) attachShare(filter string, g grant, prefetch int) error {
	pattern, _, err := parseFilter(filter)
	if err != nil {
		return err
	}
	m := &member{filter: filter, source: sourceOf(filter)}
	m.grant.Store(uint64(g))
	m.consumer, err = c.link.Subscribe(broker.Subscription{
		Filters: []broker.Filter{{Pattern: pattern}}, Durable: filter, Shared: true, Context: m,
	})
	if err != nil {
		return err
	}
	if prefetch > 0 {
		m.consumer.Reclaim()
		m.consumer.SetPrefetch(prefetch)
	}
	if c.subscriptions.shared == nil {
		c.subscriptions.shared = map[string]*member{}
	}
	c.subscriptions.shared[filter] = m
	return nil
}

// leaveShare stops the flow at once. The consumer stays until the client has acknowledged what it
// has, or the other members would get those messages too.
func (c *connection) leaveShare(filter string) (existed bool) {
	m := c.subscriptions.shared[filter]
	if m == nil {
		return false
	}
	delete(c.subscriptions.shared, filter)
	delete(c.session.Shares, filter)
	m.consumer.SetPrefetch(0)
	c.outbox.mu.Lock()
	c.outbox.leavers = append(c.outbox.leavers, m)
	c.outbox.mu.Unlock()
	c.link.Then(c.outbox.catchUp)
	return true
}

// closeLeavers ends the memberships that wait for no acknowledgement, or all of them.
func (o *outbox) closeLeavers(all bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var staying []*member
	for _, m := range o.leavers {
		if !all && (len(o.waiting) > 0 || o.flights.hasAnyOf(m.consumer)) {
			staying = append(staying, m)
			continue
		}
		m.consumer.Close(broker.AllSeen)
		o.link.Unreserve(m.filter)
		o.registry.releaseShare(m.filter)
	}
	o.leavers = staying
}

// reserveAgain keeps the QoS 2 messages that the last leader sent to a session from the other members.
func (r *registry) reserveAgain(s *session) {
	if len(s.Shares) == 0 {
		return
	}
	filters := map[uint32]string{}
	for filter := range s.Shares {
		filters[sourceOf(filter)] = filter
	}
	var sent flights
	sent.restore(r.keeper.Notes(s.space), nowMillis())
	owner := r.broker.Internal(s.id)
	defer owner.Close(nil)
	for key, id := range sent.absent {
		if filter, ok := filters[key.source]; ok && sent.byID[id].qos == 2 {
			owner.ReserveAgain(filter, key.stored)
		}
	}
}

// holdShare keeps a shared subscription until a matching releaseShare.
func (r *registry) holdShare(filter string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shares[filter]++; r.shares[filter] == 1 {
		r.keeper.SetNote(sharesSpace, filter, "1")
	}
}

func (r *registry) releaseShare(filter string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.releaseShareLocked(filter)
}

func (r *registry) releaseShareLocked(filter string) {
	if r.shares[filter]--; r.shares[filter] > 0 {
		return
	}
	delete(r.shares, filter)
	if err := r.keeper.Unsubscribe(filter, true); err == nil || broker.CodeOf(err) == broker.NotFound {
		r.keeper.SetNote(sharesSpace, filter, "")
	}
}
