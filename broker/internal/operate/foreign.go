package operate

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// activeMQDropped is in the cause that ActiveMQ gives for what a live subscriber has lost.
const activeMQDropped = "TopicSubDiscard"

var (
	errWhichSubscription = errors.New("it failed at another broker, which does not say in which subscription of its topic")
	errLiveSubscriber    = errors.New("a subscriber that is not durable lost it")
)

// foreignLetters has the headers of one page's dead letters that came into their queue as ordinary messages: from
// another broker, or from a live subscriber. Only those headers say where they failed.
type foreignLetters map[fsm.MessageID]*message.Message

// readForeignLetters reads the messages, and so is called without the lock.
func (c *change) readForeignLetters(refs []fsm.Ref) error {
	clear(c.foreign)
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref fsm.Ref) bool { _, dead := ref.Death(); return dead })
	return c.Reader.Each(c.queue.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
		_, hasCause := m.Properties.Get(message.FailureCause)
		_, hasExpired := m.Properties.Get(message.OriginalExpiration)
		if origin := m.OriginalDestination; (hasCause || hasExpired) && !origin.IsZero() && origin != m.Destination {
			m.Body = nil
			c.foreign[ref.ID] = m.Clone()
		}
	})
}

// isOfTopic reports whether a message is a foreign letter whose subscription can only be inferred.
func (f foreignLetters) isOfTopic(id fsm.MessageID) bool {
	return f[id] != nil && f[id].OriginalDestination.Kind == message.Topic
}

func (c *change) replayTarget(ref *fsm.Ref) (*dispatch.Queue, error) {
	m := c.foreign[ref.ID]
	if m == nil {
		return c.originOf(ref)
	}
	q, err := c.foreignOrigin(m)
	if q == nil && err == nil {
		return c.Catalog.Open(m.OriginalDestination)
	}
	return q, err
}

// foreignOrigin returns the subscription that a foreign letter goes back to, or nil if it failed in a queue.
func (c *change) foreignOrigin(m *message.Message) (*dispatch.Queue, error) {
	origin := m.OriginalDestination
	switch {
	case origin.Kind.IsTemporary() || origin.IsPattern() || origin.IsComposite():
		return nil, errNoOrigin
	case !c.session.User.May(access.Write, origin):
		return nil, errUnseen
	case origin.Kind == message.Queue:
		return nil, nil
	case lostByLiveSubscriber(m):
		return nil, errLiveSubscriber
	}
	fed := slices.DeleteFunc(c.Catalog.FedBy(origin), catalog.IsOutbox)
	if len(fed) != 1 || fed[0].Role == fsm.Subscription && !slices.Contains(c.Catalog.AppendDurables(nil, origin, m, nil), fed[0]) {
		return nil, errWhichSubscription
	}
	return fed[0], c.Term.NeedRules(2) // for the flag that move gives it
}

func lostByLiveSubscriber(m *message.Message) bool {
	value, _ := m.Properties.Get(message.FailureCause)
	cause := value.String()
	return cause == dispatch.ExpiredReason || cause == dispatch.DroppedReason || strings.Contains(cause, activeMQDropped)
}
