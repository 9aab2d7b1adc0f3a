package mqtt

import (
	"hash/crc32"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// member is a connection's part in a shared subscription, and its consumer's Context.
// That is a shared durable subscription, which is named after its topic filter.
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
	if err := c.session.Join(filter, uint64(g)); err != nil {
		return err
	}
	if m := c.subscriptions.shared[filter]; m != nil {
		m.grant.Store(uint64(g))
		return nil
	}
	err := c.attachShare(filter, g, 0)
	if err != nil {
		c.session.Part(filter)
		c.session.Release(filter)
	}
	return err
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
	c.session.Part(filter)
	m.consumer.SetPrefetch(0)
	c.sink.mu.Lock()
	c.sink.leavers = append(c.sink.leavers, m)
	c.sink.mu.Unlock()
	c.link.Then(c.sink.catchUp)
	return true
}

// closeLeavers ends the memberships that wait for no acknowledgement, or all of them.
func (o *sink) closeLeavers(all bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var staying []*member
	for _, m := range o.leavers {
		if !all && (len(o.waiting) > 0 || o.packetIDs.hasAnyOf(m.consumer)) {
			staying = append(staying, m)
			continue
		}
		m.consumer.Close(broker.AllSeen)
		o.session.Release(m.filter)
	}
	o.leavers = staying
}
