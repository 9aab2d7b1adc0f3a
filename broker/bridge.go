package broker

import (
	"context"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/bridging"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// TopicsOutbox names a bridge's outbox for topics. Any other is named after its queue, as queue://NAME.
const TopicsOutbox = bridging.TopicsOutbox

// bridgeRules is the version of the rules that has the records which bridges write.
const bridgeRules = 2

// Bridge is the session of a link to another broker. Its outboxes are its durable subscriptions.
// What its consumers leave unsettled goes back as if it had not been delivered.
type Bridge struct {
	*Session
	bridges *bridging.Bridges
}

// Demand is a consumer or a durable subscription, as another broker is to hear of it.
type Demand bridging.Demand

// MessageFilter narrows what a consumer takes. Accept may run under the broker's lock, and has to give a queue's
// message the same answer each time. Two filters that differ must differ in Name.
type MessageFilter struct {
	Name   string
	Accept func(*message.Message) bool
}

// OpenBridge opens the session of a bridge that this cluster has dialled, with the rights of a user or, without one, all.
// The client id names the link, and evicts its last session.
func (b *Broker) OpenBridge(client Client, userName string) (*Bridge, error) {
	user, err := b.parts.Sessions.UserNamed(userName)
	if err != nil {
		return nil, public(err)
	}
	return b.admitBridge(client, user)
}

// AcceptBridge is OpenBridge for a broker that has dialled, and logs in. Each user has links of their own.
func (b *Broker) AcceptBridge(ctx context.Context, client Client) (*Bridge, error) {
	user, err := b.parts.Sessions.Login(ctx, client.Credentials)
	if err != nil {
		return nil, public(err)
	}
	if user.Name() != "" {
		client.ClientID = user.Name() + "/" + client.ClientID
	}
	return b.admitBridge(client, user)
}

func (b *Broker) admitBridge(client Client, user *access.User) (*Bridge, error) {
	const maxLink = 1024
	if len(client.ClientID) > maxLink {
		return nil, public(refusal.Invalid.Errorf("the names of a bridge and its broker are over the limit of %d bytes", maxLink))
	}
	client.ClientID = caller.BridgePrefix + client.ClientID
	client.ConnectionID = client.ClientID
	s := &Session{parts: &b.parts}
	var err error
	b.parts.Term.Do(func() {
		if err = b.parts.Term.NeedRules(bridgeRules); err == nil {
			s.inner, err = b.parts.Sessions.Admit((*session.Client)(&client), user)
		}
	})
	if err != nil {
		return nil, public(err)
	}
	return &Bridge{s, b.bridges}, nil
}

// checkNotBridge keeps a client from the outboxes and temporary destinations of a bridge.
func checkNotBridge(client *Client) error {
	if strings.HasPrefix(client.ClientID, caller.BridgePrefix) || strings.HasPrefix(client.ConnectionID, caller.BridgePrefix) {
		return public(refusal.Invalid.Errorf("ids that start with %q are kept for bridges", caller.BridgePrefix))
	}
	return nil
}

// IdentifyMessagesBy says how to give a message a number that it keeps on its way through other brokers.
// It comes before the first bridge or migration.
func (b *Broker) IdentifyMessagesBy(identify func(*message.Message) uint64) {
	b.parts.Term.Do(func() { b.bridges.Identify = identify })
}

// Outboxes returns, by link, the outboxes that hold messages.
func (b *Broker) Outboxes() (backlogs map[string][]report.Outbox) {
	b.parts.Term.Do(func() { backlogs = b.bridges.Backlogs() })
	return backlogs
}

// ReclaimOutboxes gives what waits for a link that is down back to its queues. It takes a user who runs the cluster.
func (b *Broker) ReclaimOutboxes(ctx context.Context, user *access.User, link string) (done report.Reclaimed, err error) {
	s := b.unlisted("", user)
	err = s.paced(func(w commit.Waiter) (err error) {
		done, err = b.bridges.Reclaim(ctx, w, s.inner, link)
		return err
	})
	return done, err
}

// Link returns the name that the bridge's outboxes are kept under.
func (b *Bridge) Link() string { return strings.TrimPrefix(b.inner.ClientID, caller.BridgePrefix) }

// DemandSpace is the space of notes that goes when the bridge's outboxes are reclaimed.
func (b *Bridge) DemandSpace() string { return bridging.DemandSpace(b.inner.ClientID) }

// WatchDemand calls watch on the pump for each consumer and durable subscription but the bridges' own, and then for each change.
func (b *Bridge) WatchDemand(watch func(Demand) error) {
	b.ifOpen(func() { b.bridges.Watch(b.inner, func(d bridging.Demand) error { return watch(Demand(d)) }) })
}

// Take is Subscribe with a filter, which may be zero.
func (b *Bridge) Take(options Subscription, filter MessageFilter) (*Consumer, error) {
	return b.subscribe(options, filter)
}

// MoveToOutbox settles deliveries, whose tags rise, by moving each message to the outbox for its queue.
func (b *Bridge) MoveToOutbox(c *Consumer, tags []Tag) error {
	return b.paced(func(commit.Waiter) error {
		for len(tags) > 0 {
			n := 1
			for n < len(tags) && tags[n] == tags[n-1]+1 {
				n++
			}
			b.bridges.MoveToOutbox(c.inner, consume.Range{First: consume.Tag(tags[0]), Last: consume.Tag(tags[n-1])})
			tags = tags[n:]
		}
		return nil
	})
}

// KeepTopics makes the TopicsOutbox collect what the filters match. It runs then before any further message is routed.
func (b *Bridge) KeepTopics(filters []Filter, then func()) error {
	filters, err := consume.CheckedFilters(b.inner.Caller, filters)
	if err != nil {
		return public(err)
	}
	return b.paced(func(commit.Waiter) error {
		b.bridges.KeepTopics(b.inner.Caller, filters)
		then()
		return nil
	})
}

// Outboxes returns how many messages each of the bridge's outboxes has.
func (b *Bridge) Outboxes() (lengths map[string]int) {
	b.ifOpen(func() { lengths = b.bridges.Lengths(b.inner.ClientID) })
	return lengths
}

// DropOutbox drops an outbox, if it has no messages and collects none.
func (b *Bridge) DropOutbox(name string) {
	b.ifOpen(func() { b.bridges.DropOutbox(b.inner.ClientID, name) })
}

// Temporaries returns the temporary destinations that the bridge owns, with those from before a failover.
func (b *Bridge) Temporaries() (owned []message.Destination) {
	b.ifOpen(func() {
		for _, q := range b.parts.Catalog.TemporariesOf(b.inner.Caller) {
			owned = append(owned, q.Destination)
		}
	})
	return owned
}
