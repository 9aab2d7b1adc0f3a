package broker

import (
	"github.com/ferrymq/ferry/broker/internal/bridging"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Relay says how a message from another broker is stored. Neither its producer's sequence nor its _AMQ_DUPL_ID
// is looked at, and a failure leaves the transaction as it was.
type Relay struct {
	Tx     *Tx
	NoHold bool
	// Large is the body, if that is not in the message.
	Large *memory.Body
	// ID, unless it is zero, makes a repeat recognisable among the destination's last DuplicateIDs.
	ID fsm.DuplicateID
	// Redelivered says that a consumer may have had the message.
	Redelivered bool
	// Skip, if set, names the consumer queues of a virtual topic that get their copy by another way.
	Skip func(queue message.Destination) bool
	// Into, if set, is the one subscription to get the message.
	Into *Adoption
}

// Relay stores a message from another broker, unless it is a repeat.
func (b *Bridge) Relay(m *message.Message, options Relay) (repeated bool, err error) {
	return relay(b.Session, b.bridges, m, &options)
}

func relay(s *Session, bridges *bridging.Bridges, m *message.Message, o *Relay) (repeated bool, err error) {
	r := publish.Relay{ID: o.ID, Redelivered: o.Redelivered}
	if o.Into != nil {
		r.Into = o.Into.arrivals.Queue
	} else if m.Destination.Kind == message.Topic {
		r.Skip = bridges.Skipping(o.Skip)
	}
	send := publish.Send{By: s.inner.Caller, Message: m, Large: o.Large, NoHold: o.NoHold, Relay: &r}
	if o.Tx != nil {
		send.Tx = o.Tx.inner
	}
	s.parts.Publisher.Prepare(&send)
	err = s.inner.DoAndWait(func(w commit.Waiter) (err error) {
		if repeated = o.Into != nil && bridges.Has(o.Into.arrivals, m); repeated {
			s.inner.CoverAll() // Its other copy may not be committed yet.
			return nil
		}
		if repeated, err = s.parts.Publisher.PublishRelayed(w, &send); err == nil && o.Into != nil {
			bridges.Migrated(o.Into.arrivals, m)
		}
		return err
	})
	return repeated, public(err)
}
