package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// feedTime is how long a bridge may take to hear of a new durable subscription.
const feedTime = 10 * time.Second

func (m *migration) moveSubscriptions(ctx context.Context) error {
	chosen, err := m.choice.ofSubscriptions(m.holdings.subscriptions)
	if err != nil {
		return err
	}
	for _, s := range chosen {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch inUse := m.isInUse(&s); {
		case s.isBridges():
			if !inUse && m.DryRun {
				m.leave("%s: what it keeps for a bridge that is down", s.String())
			}
		case s.foreign:
			m.leave("%s: its backlog, because an MQTT session or a shared subscription cannot be carried; let its client catch up", s.String())
		case inUse && m.bridged && !m.Copy:
			// At the target it would collect, by the bridge, what its consumer is getting here.
			m.leave("%s: all of it, because it is in use; stop its consumer, and migrate it before that starts again", s.String())
		default:
			d := m.newDrain(nil, s.String())
			err := d.moveSubscription(ctx, &s, inUse)
			if err := m.conclude(d.result, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// isInUse also counts a client that is connected without a consumer, since logging in under its id could evict it.
func (m *migration) isInUse(s *subscription) bool {
	return slices.ContainsFunc(m.holdings.clients, func(c client) bool { return c.id == s.clientID }) ||
		slices.ContainsFunc(m.holdings.consumers, func(c consumer) bool { return c.name == s.name && (c.clientID == s.clientID || s.isBridges()) })
}

var errInUse = stopFor("it is in use")

func (d *drain) moveSubscription(ctx context.Context, s *subscription, inUse bool) (err error) {
	if d.CreateOnly && d.bridged {
		d.note("%s: it was not created, since by the bridge it would collect what its consumer may yet get at %s.", s.String(), d.report.Source)
		return nil
	}
	// Its client id is taken first, so that its consumer cannot come back here once the target has begun to collect.
	if !inUse && !d.CreateOnly {
		d.conn, err = connect(ctx, d.From, s.clientID)
		if r, ok := errors.AsType[*refusal](err); ok && strings.HasSuffix(r.Class, ".InvalidClientIDException") {
			if inUse = true; d.bridged {
				return errInUse
			}
		} else if err != nil {
			return err
		} else {
			defer d.conn.close()
		}
	}
	if !d.DryRun {
		if err := d.target.open(ctx, place{subscription: s}); err != nil || d.CreateOnly {
			return err
		}
	}
	if inUse {
		return errInUse
	}
	if d.DryRun {
		return d.countBacklog(s)
	}
	return d.handOver(ctx, s)
}

// handOver carries the backlog. Once a bridge feeds the new subscription, the old one has to go, or it would
// go on collecting the same messages. Without a bridge it stays, for what is still published at the source.
func (d *drain) handOver(ctx context.Context, s *subscription) error {
	fed := false
	for deadline := time.Now().Add(feedTime); d.bridged && d.moves() && !fed && time.Now().Before(deadline); time.Sleep(quietTime) {
		var err error
		if fed, err = d.isFed(ctx, s); err != nil {
			return err
		}
	}
	if err := d.consume(s.consumerInfo(), func() error { return d.drainBacklog(ctx) }); err != nil {
		return err
	}
	if fed && len(d.refused) == 0 {
		err := d.conn.request(&codec.RemoveSubscriptionInfo{Connection: codec.ConnectionID{Value: d.conn.id}, ClientID: s.clientID, Name: s.name}, nil)
		if err != nil {
			return err
		}
	} else if d.bridged && d.moves() {
		d.note("%s: it stays at %s too, because the bridge does not carry all of its topics or messages.", s.String(), d.report.Source)
	}
	return d.target.finish(ctx)
}

// isFed reports whether the source keeps all of a subscription's topics for a bridge to the target.
func (m *migration) isFed(ctx context.Context, s *subscription) (bool, error) {
	var kept []message.Destination
	if m.source.Broker.Ferry {
		list, _, err := listSubscriptions(ctx, m.From, m.targetID)
		if err != nil {
			return false, err
		}
		for _, other := range list {
			if other.isBridges() && !other.foreign && slices.ContainsFunc(m.holdings.clients, func(c client) bool {
				return c.id == other.clientID && m.isBridgeToTarget(&c)
			}) {
				kept = append(kept, other.topics.Parts()...)
			}
		}
	} else {
		consumers, err := m.source.consumers()
		if err != nil {
			return false, err
		}
		for _, c := range consumers {
			if c.name != "" && slices.Contains(c.path, m.targetID) {
				kept = append(kept, c.destination)
			}
		}
	}
	return !slices.ContainsFunc(s.topics.Parts(), func(topic message.Destination) bool {
		return !slices.ContainsFunc(kept, func(pattern message.Destination) bool { return pattern.Covers(topic) })
	}), nil
}

// drainBacklog returns once the subscription has been seen empty, however fast it is published to.
func (d *drain) drainBacklog(ctx context.Context) error {
	for ctx.Err() == nil {
		caughtUp, err := d.isCaughtUp()
		if err == nil {
			err = d.carry(ctx)
		}
		if err != nil || caughtUp {
			return err
		}
	}
	return ctx.Err()
}

// isCaughtUp reports whether all that the subscription held a moment ago has arrived.
func (d *drain) isCaughtUp() (bool, error) {
	if !d.conn.Broker.Ferry {
		// Without DispatchAsync, ActiveMQ fills the prefetch before it answers a subscription or an acknowledgement.
		// A second look allows for a store that it was still reading.
		deadline := time.Now().Add(gatherTime)
		err := d.conn.await(gatherTime, func() bool { return len(d.arrived) >= d.window || time.Now().After(deadline) })
		if errors.Is(err, errQuiet) {
			err = nil
		}
		return len(d.arrived) < d.window, err
	}
	if err := d.gather(context.Background(), quietTime); err != nil || len(d.arrived) >= d.window {
		return false, err
	}
	// ferry answers a pull with a message, or else once it is sure that it has none.
	before := len(d.arrived)
	d.ended = false
	err := errors.Join(d.setWindow(0), d.conn.queue(&codec.MessagePull{Consumer: d.info.ID, Destination: d.info.Destination, Timeout: -1}))
	if err == nil {
		err = d.conn.await(patience, func() bool { return d.ended || len(d.arrived) > before })
	}
	return d.ended, err
}

// countBacklog looks at the front of the backlog, and gives it back.
func (d *drain) countBacklog(s *subscription) error {
	info := s.consumerInfo()
	info.Prefetch = browsePage
	err := d.conn.openConsumer(info, func(m *codec.Message) {
		if m != nil {
			d.result.Messages, d.result.Bytes = d.result.Messages+1, d.result.Bytes+int64(sizeOf(m))
		}
	})
	if deadline := time.Now().Add(copyQuiet); err == nil {
		err = d.conn.await(replayQuiet, func() bool { return d.result.Messages >= browsePage || time.Now().After(deadline) })
	}
	if d.result.AtLeast = d.result.Messages >= browsePage; err != nil && !errors.Is(err, errQuiet) {
		return err
	}
	return d.conn.closeConsumer(info.ID)
}
