package amqp

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
)

// delivery is a message that the client has not settled.
type delivery struct {
	link *outbound
	tag  broker.Tag
	settle.Standing
}

// run is a link's deliveries with neighbouring ids and tags, which the broker settles in one call.
type run struct {
	settle.Run[*outbound]
	firstID uint32
}

func (r *run) length() uint32 { return uint32(r.Len()) }

func (s *session) disposition(frame *codec.Frame) error {
	d, err := frame.Disposition()
	switch {
	case err != nil:
		return malformed(err)
	case d.Role == codec.Sender:
		return nil // The client settles its own deliveries, of which we keep nothing.
	case !d.Settled && !d.State.IsOutcome():
		return nil
	}
	var r run
	for id := range s.unsettledBetween(d.First, d.Last) {
		next := s.unsettled[id]
		switch {
		case next.Provisional() && d.Settled:
			delete(s.unsettled, id)
		case next.Provisional():
		case id == r.firstID+r.length() && r.Extend(next.link, broker.One(next.tag)):
		default:
			if err := s.settleRun(r, &d); err != nil {
				return err
			}
			r = run{settle.Run[*outbound]{Owner: next.link, Tags: broker.One(next.tag)}, id}
		}
	}
	return s.settleRun(r, &d)
}

// unsettledBetween yields ids in order, at a cost that does not depend on how wide the range is.
func (s *session) unsettledBetween(first, last uint32) func(yield func(uint32) bool) {
	return func(yield func(uint32) bool) {
		var few [1]uint32
		ids, span := few[:0], last-first
		if uint64(span) < uint64(len(s.unsettled)) {
			for offset := range span + 1 {
				ids = append(ids, first+offset)
			}
		} else if int32(span) >= 0 || first <= last {
			for id := range s.unsettled {
				if id-first <= span {
					ids = append(ids, id)
				}
			}
			slices.SortFunc(ids, func(a, b uint32) int { return cmp.Compare(a-first, b-first) })
		}
		for _, id := range ids {
			if _, ok := s.unsettled[id]; ok && !yield(id) {
				return
			}
		}
	}
}

func (s *session) settleRun(r run, d *codec.Disposition) error {
	if r.Empty() || r.Owner.detached {
		return nil
	}
	outcome := d.State
	if !outcome.IsOutcome() {
		outcome = r.Owner.defaultOutcome
	}
	if d.State.Transaction != nil {
		if tx := s.findTransaction(d.State.Transaction); tx != nil {
			return tx.retire(r, outcome, d.Settled)
		}
		outcome = failedDelivery // The transaction has ended, so this outcome can never take effect.
	}
	if err := r.Owner.settle(r.Tags, outcome, nil); err != nil {
		cause := explain(err)
		if cause == nil {
			return err
		}
		s.fail(r.Owner, cause)
		return nil
	}
	s.remove(r)
	if !d.Settled {
		s.confirmSettled(r.firstID, r.length(), outcome)
	}
	return nil
}

func (s *session) remove(r run) {
	for offset := range r.length() {
		delete(s.unsettled, r.firstID+offset)
	}
}

// confirmSettled answers a client that settles second, once the outcome is committed.
func (s *session) confirmSettled(first, count uint32, outcome codec.State) {
	outcome.Error, outcome.Transaction = nil, nil
	reply := codec.Disposition{Role: codec.Sender, First: first, Last: first + count - 1, Settled: true, State: outcome}
	s.client.Confirm(reply.Append(nil, s.channel))
}

// settle tells the broker an outcome. A browser's outcomes only free its slots.
func (l *outbound) settle(tags broker.Range, outcome codec.State, tx *broker.Tx) error {
	if l.browsing {
		return unlessSettled(l.consumer.Ack(tags, nil))
	}
	result, reason := broker.Released, ""
	switch {
	case outcome.Kind == codec.Accepted:
		return unlessSettled(l.consumer.Ack(tags, tx))
	case outcome.Kind == codec.Rejected:
		result, reason = broker.Rejected, "rejected by an AMQP link"
		if outcome.Error != nil {
			reason += ": " + refusal(outcome.Error.Condition, "%v", outcome.Error).Description
		}
	case outcome.Undeliverable:
		result, reason = broker.Refused, "undeliverable to an AMQP link"
	case outcome.Failed:
		result = broker.Failed
	}
	return unlessSettled(l.consumer.Return(tags, result, reason, tx))
}
