package broker

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

func (s *Session) require(right access.Right, d message.Destination) error {
	if s.user.May(right, d) {
		return nil
	}
	return refuse(Forbidden, "user %.100q has no %s right to %.200q", s.User(), right, d)
}

// requireRead also keeps a virtual topic's queues from those who may not read the topic.
func (s *Session) requireRead(d message.Destination) error {
	if topic, ok := virtualSource(d); ok {
		if err := s.require(access.Read, topic); err != nil {
			return err
		}
	}
	return s.require(access.Read, d)
}

func (s *Session) requireFilters(filters []fsm.Filter) error {
	for _, f := range filters {
		if err := s.require(access.Read, topicOf(f)); err != nil {
			return err
		}
	}
	return nil
}

// vouchFor makes sure that a message names no user but its sender, unless that is an operator, as in a
// migration. JMS clients leave the name on a message that they forward, so it is corrected where it can be.
func (s *Session) vouchFor(m *message.Message) error {
	claimed := m.UserID
	for i := range m.Properties {
		if p := &m.Properties[i]; p.Name == message.UserIDProperty && p.Value.String() != s.User() {
			claimed = cmp.Or(p.Value.String(), claimed)
		}
	}
	switch {
	case claimed == "" || claimed == s.User() || s.user.MayOperate():
	case m.Origin == message.AMQP: // whose properties nobody may change on the way
		return refuse(Forbidden, "user %.100q cannot send a message with the user id %.100q", s.User(), claimed)
	default:
		m.UserID = s.User()
		m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return p.Name == message.UserIDProperty })
	}
	return nil
}

// CheckAccess makes a reload of the users reach idle sessions too. Others meet it at their next step.
func (b *Broker) CheckAccess() {
	b.lock()
	defer b.unlock()
	if !b.ended {
		b.checkAccess()
	}
}

// checkAccess closes, after the users were reloaded, the sessions that use a right they no longer have.
func (b *Broker) checkAccess() {
	version := b.config.Access.Generation()
	if version == b.accessVersion {
		return
	}
	b.accessVersion = version
	for s := range b.sessions {
		if err := s.recheckRights(); err != nil {
			s.abort(err)
		}
	}
}

func (s *Session) recheckRights() error {
	if !s.user.Valid() {
		return refuse(Unauthenticated, "user %.100q no longer exists", s.User())
	}
	for c := range s.consumers {
		if err := s.requireFilters(c.filters()); err != nil {
			return err
		}
		for _, d := range c.queuesRead() {
			if err := s.requireRead(d); err != nil {
				return err
			}
		}
	}
	return nil
}

// queuesRead returns the names and patterns of the queues that a consumer takes from or browses.
func (c *Consumer) queuesRead() []message.Destination {
	read := slices.Clone(c.patterns)
	for _, t := range c.takers {
		if q := t.feed.queue; q.Role == fsm.Plain {
			read = append(read, q.Destination)
		}
	}
	if c.browser != nil {
		for _, q := range c.browser.queues {
			read = append(read, q.Destination)
		}
	}
	return read
}
