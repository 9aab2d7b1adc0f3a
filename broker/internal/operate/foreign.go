package operate

import (
	"errors"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

var errWhichSubscription = errors.New("it failed at another broker, which does not say in which subscription of its topic")

// foreignOrigins has where the dead letters of one page failed that died at another broker.
// Only their own headers say so, since they came here as ordinary messages.
type foreignOrigins map[fsm.MessageID]message.Destination

// readForeignOrigins reads the messages, and so is called without the lock.
func (c *change) readForeignOrigins(refs []fsm.Ref) error {
	clear(c.foreign)
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref fsm.Ref) bool { _, dead := ref.Death(); return dead })
	return c.Reader.Each(c.queue.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
		_, hasCause := m.Properties.Get(message.FailureCause)
		_, hasExpired := m.Properties.Get(message.OriginalExpiration)
		if origin := m.OriginalDestination; (hasCause || hasExpired) && !origin.IsZero() && origin != m.Destination {
			c.foreign[ref.ID] = origin.Clone()
		}
	})
}

func (c *change) replayTarget(ref *fsm.Ref) (*dispatch.Queue, error) {
	origin, isForeign := c.foreign[ref.ID]
	switch {
	case !isForeign:
		return c.originOf(ref)
	case origin.Kind.IsTemporary() || origin.IsPattern() || origin.IsComposite():
		return nil, errNoOrigin
	case !c.session.User.May(access.Write, origin):
		return nil, errors.New("the user may not send to the place where it failed")
	case origin.Kind == message.Queue:
		return c.Catalog.Open(origin)
	}
	fed := slices.DeleteFunc(c.Catalog.FedBy(origin), catalog.IsOutbox)
	if len(fed) != 1 {
		return nil, errWhichSubscription
	}
	return fed[0], nil
}
