package publish

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Relay is how a send differs whose message comes from another broker. That has already dropped its producer's
// repeats, and the message may have been here before, so neither its sequence nor its _AMQ_DUPL_ID counts.
type Relay struct {
	// ID, unless it is zero, makes a repeat recognisable.
	ID          fsm.DuplicateID
	Redelivered bool
	// Skip, if set, leaves out queues and subscriptions that a topic would feed.
	Skip func(*dispatch.Queue, *message.Message) bool
	// Into, if set, is the only one to get the message.
	Into *dispatch.Queue
}

// PublishRelayed is Publish for a Send with a Relay. Its failure leaves the transaction as it was.
func (p *Publisher) PublishRelayed(w commit.Waiter, s *Send) (repeated bool, err error) {
	if err := cmp.Or(s.By.Err(), s.invalid); err != nil {
		return false, err
	}
	s.record.Identity = fsm.Identity{Duplicate: s.Relay.ID}
	repeated = s.identified() && p.Term.State.Resent(&s.record.Identity, s.Message.Destination)
	r := p.newRoute()
	defer r.free()
	return repeated, s.run(w, r)
}

// addRelayed is add for such a send.
func (r *route) addRelayed(d message.Destination, s *Send) error {
	if into := s.Relay.Into; into != nil {
		if into.Dropped() {
			return refusal.IllegalState.Errorf("%s has been removed", into)
		}
		r.queues = append(r.queues, into)
		r.endLeg(d)
		return nil
	}
	legs, kept := len(r.legs), len(r.queues)
	if err := r.add(d, s.Message, s.By); err != nil || s.Relay.Skip == nil {
		return err
	}
	next := kept
	for i := legs; i < len(r.legs); i++ {
		for ; next < r.legs[i].queues; next++ {
			if q := r.queues[next]; !s.Relay.Skip(q, s.Message) {
				r.queues[kept] = q
				kept++
			}
		}
		r.legs[i].queues = kept
	}
	clear(r.queues[kept:])
	r.queues = r.queues[:kept]
	return nil
}

// noteRouted follows the record of a send.
func (s *Send) noteRouted(r *route, stage fsm.StageID) {
	if p := r.publisher; p.Routed != nil && (s.Relay == nil || s.Relay.Into == nil) {
		p.Routed(r.queues, s.Message)
	}
	for i := 0; s.Relay != nil && s.Relay.Redelivered && i < len(r.queues); i++ {
		s.By.Record(0).In(stage).SuspectLatest(r.queues[i].ID)
	}
}
