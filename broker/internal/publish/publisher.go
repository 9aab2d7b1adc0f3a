// Package publish takes a message from its producer to its record: it checks it, routes it, and waits at limits.
package publish

import (
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/retained"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// resendTick is the step in which silent producers age.
const resendTick = 10 * time.Second

// Publisher sends messages, for clients and for schedules.
type Publisher struct {
	Term       *commit.Term
	Access     *access.Control
	Settings   *policy.Settings
	Reader     *stored.Reader
	Dispatcher *dispatch.Dispatcher
	Catalog    *catalog.Catalog
	Topics     *live.Topics
	Retained   *retained.Messages
	Counters   Counters
	Tallies    Tallies
	// Routed, while a migration needs it, hears of each stored message with its queues.
	Routed func([]*dispatch.Queue, *message.Message)

	spare       *route // so that a send allocates none
	resendClock commit.Alarm
	shortage    shortage
	backlog     backlog
	uploads     chan struct{}
}

// Counters count the sends of this term.
type Counters struct{ Published, Repeated, Refused uint64 }

// Applied counts the resends that only the state could tell from new messages, and looks at its size.
func (p *Publisher) Applied(effects []fsm.Effect) {
	p.weighState()
	p.backlog.applied(p.Term)
	for i := range effects {
		if effects[i].Kind == fsm.Repeated {
			p.Counters.Repeated++
		}
	}
}

// CheckSend says whether the caller could send to d, and creates the queues it names.
func (p *Publisher) CheckSend(by *caller.Caller, d message.Destination) error {
	parts, err := by.SendableParts(nil, d)
	for _, part := range parts {
		if part.Kind != message.Topic && err == nil {
			_, err = p.Catalog.Open(part)
		}
	}
	return err
}

// ownProducer ties a producer id to the user. Every consumer sees the id, and by sending under it
// another user could have the producer's next messages taken for resends.
func ownProducer(by *caller.Caller, producer string) string {
	if producer == "" || by.UserName() == "" {
		return producer
	}
	return by.UserName() + "\x00" + producer
}

// CloseProducer lets the state forget a producer's sends after a minute instead of the whole ResendWindow.
func (p *Publisher) CloseProducer(by *caller.Caller, producer string) {
	if len(producer) <= commit.MaxIdentifier {
		producer = ownProducer(by, producer)
		p.Term.Record(len(producer)).CloseProducer(producer)
	}
}

// AgeProducers keeps time for resend detection, as long as there is a producer to forget.
func (p *Publisher) AgeProducers() {
	if p.Term.State.Producers() > 0 || p.Term.Last() > p.Term.Committed() {
		p.tickLater()
	}
}

func (p *Publisher) tickLater() {
	if !p.resendClock.IsSet() {
		p.Term.Schedule(&p.resendClock, resendTick, p.tick)
	}
}

func (p *Publisher) tick() {
	p.AgeProducers()
	p.Term.Record(0).Tick(uint64(max(p.Settings.Limits().ResendWindow/resendTick, 1)) + 1)
}
