package publish

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm/message"
)

// lostPerTurn bounds the dead letters that are stored in one hold of the lock.
const lostPerTurn = 128

// Lost makes dead letters of the topic messages that live subscribers never got. They were never stored, so each is a send
// of the broker's own. Until then they count as topic memory, which holds publishers back if they come too fast.
type Lost struct {
	Publisher *Publisher
	By        *caller.Caller

	waiting deque.Deque[lostMessage]
	storing bool
}

type lostMessage struct {
	*live.Message
	reason string
}

// Add takes a message that has expired or was dropped. It makes one dead letter, however many subscribers have lost it.
func (l *Lost) Add(m *live.Message, reason string) {
	p := l.Publisher
	if m.DeadLettered || m.Retained != nil || m.Destination.Kind != message.Topic || !p.Settings.For(m.Destination).DeadLetterLive.Value {
		return
	}
	m.DeadLettered = true
	p.Topics.Charge(m.Size())
	if l.waiting.Push(lostMessage{m, reason}); !l.storing {
		l.storing = true
		p.Term.Spawn(l.storeAll)
	}
}

func (l *Lost) storeAll() {
	term := l.Publisher.Term
	for more := true; more; {
		_ = term.DoAndWait(func(w commit.Waiter) error {
			for i := 0; i < lostPerTurn && l.waiting.Len() > 0; i++ {
				lost := l.waiting.Pop()
				if err := l.store(w, lost); err != nil && !term.Ended() {
					l.Publisher.Dispatcher.Counters.Discarded++ // The dead-letter queue or the disk is full.
				}
				l.Publisher.Topics.Charge(-lost.Size())
			}
			l.waiting.Trim()
			more = l.waiting.Len() > 0
			l.storing = more
			return nil
		})
	}
}

func (l *Lost) store(w commit.Waiter, lost lostMessage) error {
	p, m := l.Publisher, new(message.Message)
	if err := m.Decode(lost.Data); err != nil {
		return err
	}
	rules := p.Settings.For(lost.Destination)
	if _, dead := m.Properties.Get(message.FailureCause); dead || advisory.Is(m) || rules.Discards(m.Persistent, lost.reason == dispatch.ExpiredReason) {
		return nil
	}
	if err := w.AwaitLog(l.By.Context(), commit.MaxUnconfirmed); err != nil {
		return err
	}
	m.Properties.Set(message.FailureCause, message.String(lost.reason))
	m.Properties.Set(message.OriginalExpiration, message.Long(m.Expiration))
	m.OriginalDestination, m.Destination = lost.Destination, rules.DeadLetterTarget(lost.Destination, "")
	if m.Expiration = rules.DeadLetterDeadline(p.Term.Now()); m.Destination.Kind == message.Queue {
		p.Catalog.Ensure(m.Destination)
	}
	err := p.Publish(w, &Send{By: l.By, Message: m, Large: lost.Large, Urgent: true, record: stored.Record(m)})
	if err == nil {
		p.Dispatcher.Counters.DeadLettered++
	}
	return err
}
