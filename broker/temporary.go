package broker

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// orphanGrace is how long a temporary destination or a transient subscription waits for its client after a failover.
const orphanGrace = time.Minute

func (s *Session) ownerName() string { return cmp.Or(s.client.ConnectionID, s.id) }

// CreateTemporary creates a destination that anybody may send to, only this session may consume from,
// and that goes when the session closes.
func (s *Session) CreateTemporary(d message.Destination) error {
	b := s.broker
	defer b.unlock()
	if err := cmp.Or(s.enterToRecord(), checkName(d)); err != nil {
		return err
	}
	if !d.Kind.IsTemporary() {
		return refuse(BadDestination, "%.200q is not temporary", d)
	}
	if q := b.named[d]; q != nil {
		return s.requireOwner(q)
	}
	if err := b.checkRoomForQueue(); err != nil {
		return err
	}
	q := b.declare(fsm.Declaration{Destination: d.Clone(), Owner: s.ownerName(), User: s.User()})
	s.catchUp()
	s.own(q)
	b.announce(q.Destination, true)
	return nil
}

// DeleteTemporary deletes one of this session's temporary destinations, unless it has a consumer.
func (s *Session) DeleteTemporary(d message.Destination) error {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return err
	}
	q := s.broker.named[d]
	if q == nil {
		return nil
	}
	if err := s.requireOwner(q); err != nil {
		return err
	}
	if len(s.broker.topics.exact[d]) > 0 {
		return refuse(InUse, "%s still has a consumer", q)
	}
	return s.deleteQueues(q)
}

func (s *Session) requireOwner(q *queue) error {
	if q.owner != s {
		return refuse(BadDestination, "%s belongs to another connection", q)
	}
	return nil
}

func (s *Session) own(q *queue) {
	q.owner = s
	addTo(&s.temporaries, q)
	delete(s.broker.orphans, q)
}

func (s *Session) orphanTemporaries() {
	for q := range s.temporaries {
		q.owner = nil
		s.broker.orphans[q] = nowMillis()
	}
	s.temporaries = nil
	s.broker.reclaimLater()
}

func (s *Session) reclaimTemporaries() {
	for q := range s.broker.orphans {
		if q.Role == fsm.Plain && q.Owner == s.client.ConnectionID && q.User == s.User() {
			s.own(q)
		}
	}
}

// reclaimLater drops the orphans that nobody comes back for.
func (b *Broker) reclaimLater() {
	if len(b.orphans) == 0 {
		return
	}
	b.schedule(&b.reclaim, orphanGrace/4, func() {
		for q, since := range b.orphans {
			if nowMillis()-since >= orphanGrace.Milliseconds() {
				b.drop(q)
			}
		}
		b.reclaimLater()
	})
}

func (b *Broker) temporaryDropped(q *queue) {
	if q.owner != nil {
		delete(q.owner.temporaries, q)
	}
	b.announce(q.Destination, false)
}

// WatchTemporaries has watch called on the pump for each temporary destination that exists, and then for each
// change. The session hears of a destination before it gets any message that could name it.
func (s *Session) WatchTemporaries(watch func(d message.Destination, added bool) error) {
	b := s.broker
	defer b.unlock()
	if s.enter() != nil {
		return
	}
	s.watcher = watch
	b.watchers[s] = struct{}{}
	for q := range b.orphans {
		if q.Role == fsm.Plain {
			s.tell(q.Destination, true)
		}
	}
	for other := range b.sessions {
		for q := range other.temporaries {
			s.tell(q.Destination, true)
		}
	}
}

func (b *Broker) announce(d message.Destination, added bool) {
	for s := range b.watchers {
		s.tell(d, added)
	}
}

func (s *Session) tell(d message.Destination, added bool) {
	if watch := s.watcher; !s.closed {
		s.pushCall(func() error { return watch(d, added) }, 0)
	}
}
