package broker

import (
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// How a new message gets an id of its own, and for how long a resend is recognised.

const (
	// resendTick is the step in which silent producers age.
	resendTick = 10 * time.Second
	// serialsPerTerm puts each leader's serials beyond those of the last, whose clock may have been ahead
	// and who spent some on messages that were not stored. It is 16 million of them, or a quarter of a second.
	serialsPerTerm = 1 << 28
)

func firstSerial(lastStored fsm.MessageID, term uint64) uint64 {
	return uint64(lastStored) + term*serialsPerTerm
}

// nextSerial returns a number that no message has, stored or not. It needs no lock.
func (b *Broker) nextSerial(now int64) fsm.MessageID {
	const noPriority = 15
	for {
		last := b.serial.Load()
		if next := fsm.MessageID(last).Next(now, noPriority); b.serial.CompareAndSwap(last, uint64(next)) {
			return next
		}
	}
}

// ownProducer ties a producer id to the user. Every consumer sees the id, and by sending under it
// another user could have the producer's next messages taken for resends.
func (s *Session) ownProducer(producer string) string {
	if producer == "" || s.User() == "" {
		return producer
	}
	return s.User() + "\x00" + producer
}

// ProducerClosed lets the broker forget a producer's sends after a minute instead of the whole ResendWindow.
func (s *Session) ProducerClosed(producer string) {
	if s.enterToRecord() == nil && len(producer) <= maxIdentifier {
		producer = s.ownProducer(producer)
		s.broker.record(len(producer)).CloseProducer(producer)
	}
	s.broker.unlock()
}

// ageProducers keeps time for resend detection, as long as there is a producer to forget.
func (b *Broker) ageProducers() {
	if b.state.Producers() > 0 || b.lastBatch > b.committed {
		b.schedule(&b.resendClock, resendTick, b.tickProducers)
	}
}

func (b *Broker) tickProducers() {
	b.ageProducers()
	b.record(0).Tick(uint64(max(b.config.Limits.ResendWindow/resendTick, 1)) + 1)
}
