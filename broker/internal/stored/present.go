// Package stored turns a message into its record, and a queue's reference back into the message that a consumer sees.
// Nothing in it needs the lock.
package stored

import (
	"hash/fnv"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Record returns what a send's record says of the message itself.
func Record(m *message.Message) fsm.Send {
	return fsm.Send{Priority: m.Priority, Deadline: m.Expiration, Group: groupOf(m.GroupID), EndsGroup: m.GroupSequence < 0}
}

// groupOf hashes a group's name. Two groups that collide share a consumer, which keeps the order of both.
func groupOf(name string) uint32 {
	if name == "" {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	return max(hash.Sum32(), 1)
}

// Source is the queue that a message is read from. It is never changed in place.
type Source struct {
	Role        fsm.Role
	Destination message.Destination
	Filters     []fsm.Filter
}

// SourceOf returns the Source for a queue.
func SourceOf(d *fsm.Declaration) *Source { return &Source{d.Role, d.Destination, d.Filters} }

// Present decodes a stored message as a consumer sees it: a body is written once, so what has
// happened to the message since then is told by its reference. A retained message has no source.
func Present(m *message.Message, payload []byte, ref *fsm.Ref, from *Source) error {
	if err := m.Decode(payload); err != nil {
		return err
	}
	if from != nil && from.Role == fsm.Schedule {
		m.Destination = from.Destination
		return nil
	}
	death, dead := ref.Death()
	if ref.Is(fsm.Fired) {
		PresentFired(m, ref, dead)
	}
	if dead {
		m.OriginalDestination = death.Origin
		if death.Origin.IsZero() {
			m.OriginalDestination = firstTopic(m.Destination, nil)
		}
		m.Properties.Set(message.FailureCause, message.String(death.Reason))
		m.Properties.Set(message.OriginalExpiration, message.Long(m.Expiration))
	}
	m.Expiration = ref.Deadline
	switch {
	case from != nil && from.Role == fsm.Plain:
		if !dead && m.Destination.Kind == message.Topic && m.OriginalDestination.IsZero() && !m.Destination.IsComposite() {
			m.OriginalDestination = m.Destination
		}
		m.Destination = from.Destination
	case m.Destination.IsComposite():
		m.Destination = firstTopic(m.Destination, from)
	}
	return nil
}

// PresentFired turns a scheduled message into the one that its firing delivers.
func PresentFired(m *message.Message, ref *fsm.Ref, dead bool) {
	plan, _ := schedule.Of(m)
	m.Properties.Set(message.ScheduledJobID, message.String(m.MessageID()))
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return schedule.IsProperty(p.Name) })
	if plan.Recurs() {
		m.ID, m.Producer, m.Sequence, m.Serial = "", "", 0, uint64(ref.ID)
	}
	if !dead {
		m.Timestamp = ref.ID.Time()
	}
}

// firstTopic picks the topic through which a send to a composite reached a subscription.
func firstTopic(sent message.Destination, subscription *Source) message.Destination {
	topics := slices.DeleteFunc(sent.Parts(), func(d message.Destination) bool { return d.Kind != message.Topic })
	if len(topics) == 0 {
		return sent
	}
	for _, topic := range topics {
		if subscription != nil && routing.AnyFilterCovers(subscription.Filters, topic) {
			return topic
		}
	}
	return topics[0]
}

// Deliveries counts a message's earlier deliveries. It is at least 1 if there may have been one.
func Deliveries(ref *fsm.Ref) int {
	if ref.Is(fsm.Suspect) {
		return max(int(ref.Deliveries), 1) // A client may give up by this count, so a doubt adds nothing to real failures.
	}
	return int(ref.Deliveries)
}
