package publish

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// retainProperty is how a JMS sender asks for what MQTT's retain flag does.
const retainProperty = "ActiveMQ.Retain"

// applyPlugins changes a message as the settings for the whole broker say.
func (s *Send) applyPlugins(plugins *settings.Plugins, now int64) {
	m := s.Message
	if plugins.ForcePersistence != "" {
		m.Persistent = plugins.ForcePersistence == settings.Persistent
	}
	if plugins.PopulateUserID && (m.UserID == "" || !s.By.IsBridge()) {
		m.UserID = s.By.NamedUser()
		m.Properties.Delete(message.UserIDProperty)
	}
	if (plugins.Timestamp || plugins.DefaultTTL > 0 || plugins.MaxTTL > 0) && !s.By.IsBridge() {
		stamp(m, plugins, now)
	}
}

func stamp(m *message.Message, plugins *settings.Plugins, now int64) {
	if m.Timestamp == 0 && m.Origin == message.OpenWire {
		return // ActiveMQ too leaves alone a producer that has switched time stamps off.
	}
	sent, life := cmp.Or(m.Timestamp, now), plugins.DefaultTTL.Milliseconds()
	if m.Expiration > 0 {
		life = m.Expiration - sent
	}
	if ceiling := plugins.MaxTTL.Milliseconds(); ceiling > 0 {
		life = min(life, ceiling)
	}
	if plugins.Timestamp {
		sent = now
	}
	expiration := sent + min(life, schedule.MaxDelay)
	if plugins.Timestamp && plugins.FutureOnly && expiration <= m.Expiration {
		return
	}
	if m.Timestamp = sent; life > 0 {
		m.Expiration = expiration
	}
}

func (s *Send) readRetainProperty() {
	m := s.Message
	if m.Destination.Kind != message.Topic {
		return
	}
	if retain, ok := m.Properties.Get(retainProperty); ok && strings.EqualFold(retain.String(), "true") {
		s.Retain = true
		m.Properties.Delete(retainProperty)
	}
}

// followPolicies puts in the record what the policies of the message's queues make of its priority and persistence.
// All copies share a record, so priority counts for all if it does for one.
func (s *Send) followPolicies(r *route) {
	ignoresPriority, discards := len(r.queues) > 0, false
	for _, q := range r.queues {
		ignoresPriority = ignoresPriority && q.Policy.IgnorePriority.Value
		discards = discards || q.Policy.DiscardNonPersistent.Value
	}
	if ignoresPriority {
		s.record.Priority = message.DefaultPriority
	}
	// Until all members have rules 2 such a message is dead-lettered like any other.
	s.record.NonPersistent = discards && !s.Message.Persistent && r.publisher.Term.NeedRules(2) == nil
}
