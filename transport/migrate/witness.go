package migrate

import (
	"context"

	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	witnessPrefetch = 200
	// maxPrefetch is the most that ActiveMQ sends a consumer ahead.
	maxPrefetch = 32_766
	// maxWitnessed bounds the ids. Past it a migration may double a message, but loses none.
	maxWitnessed = 1 << 20
)

// witness knows what a subscription at ActiveMQ gets without the migration. By the bridge the one at ferry gets the same
// messages, and those must not be carried: ActiveMQ's own detection of duplicates lets some through, and then doubles others.
type witness struct {
	*activeMQTarget
	// info is that of a live subscriber of the same topics.
	info    codec.ConsumerInfo
	has     map[[16]byte]bool
	unacked int32
	last    codec.MessageID
	// bridge is the connection to ferry that waits for its bridge. It is nil once that has not kept up.
	bridge *connection
}

// watch begins after the subscription exists, so that all which the witness sees is in the subscription too.
func (t *activeMQTarget) watch(ctx context.Context, s *subscription) (err error) {
	w := &witness{activeMQTarget: t, has: map[[16]byte]bool{}}
	w.info = codec.ConsumerInfo{
		Destination: s.topics, Selector: s.selector, NoLocal: true, Prefetch: witnessPrefetch, BrokerPath: codec.PathOf([]string{t.source.Broker.ID}),
	}
	t.witness = w
	err = t.conn.openConsumer(&w.info, func(m *codec.Message) {
		if m != nil {
			w.see(m)
			w.unacked, w.last = w.unacked+1, cloneID(&m.ID)
		}
	})
	if err == nil {
		err = w.catchUp()
	}
	if err != nil {
		return err
	}
	clear(w.has) // A policy may have sent it older messages.
	if w.bridge, err = dial(ctx, t.From); err != nil {
		return err
	}
	if err := w.bridge.logInAsBroker(t.From, peer.Properties{intake.Property: t.targetID}, nil); err != nil {
		return err
	}
	return w.lookInto(ctx, s)
}

func (w *witness) see(m *codec.Message) {
	if m != nil && len(w.has) < maxWitnessed {
		w.has[keyOf(&m.ID)] = true
	}
}

// lookInto sees what the subscription held before the witness came, and gives it back.
func (w *witness) lookInto(ctx context.Context, s *subscription) error {
	c, err := connect(ctx, w.To, s.clientID)
	if err != nil {
		return err
	}
	defer c.close()
	info := s.consumerInfo()
	info.Prefetch = maxPrefetch
	if err := c.openConsumer(info, w.see); err != nil {
		return err
	}
	return c.closeConsumer(info.ID)
}

// catchUp returns once the witness has seen all that ActiveMQ has had so far.
// Without DispatchAsync, ActiveMQ fills the prefetch before it answers.
func (w *witness) catchUp() error {
	err := w.conn.request(&codec.ProducerInfo{ID: w.conn.producer()}, nil) // It exists, so this only takes a turn.
	for full := w.unacked > 0; err == nil && full; full = w.unacked >= witnessPrefetch {
		ack := &codec.MessageAck{Destination: w.info.Destination, Consumer: w.info.ID, Kind: codec.StandardAck, Last: w.last, Count: w.unacked}
		w.unacked = 0
		err = w.conn.request(ack, nil)
	}
	return err
}

// skipKnown answers for the messages that the subscription has, or is about to get from the bridge.
func (w *witness) skipKnown(batch []parcel) error {
	if w.bridge != nil {
		if err := w.bridge.request(&codec.ControlCommand{Command: intake.Flush}, nil); isRefusal(err) {
			w.note("%s: it may get some messages twice, because %v.", w.place.subscription.String(), err)
			w.bridge.close()
			w.bridge = nil
		} else if err != nil {
			return err
		}
	}
	if err := w.catchUp(); err != nil {
		return err
	}
	for i := range batch {
		if p := &batch[i]; !p.answered {
			p.duplicate = w.has[keyOf(new(codec.WireID(p.message)))]
			p.answered = p.duplicate
		}
	}
	return nil
}

// stopWatching does nothing if there is no witness.
func (t *activeMQTarget) stopWatching() error {
	w := t.witness
	if t.witness = nil; w == nil {
		return nil
	}
	if w.bridge != nil {
		w.bridge.close()
	}
	return t.conn.closeConsumer(w.info.ID)
}
