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
	Routing     *routing.Table // may be nil

	bindings []routing.Binding
}

// SourceOf returns the Source for a queue.
func SourceOf(d *fsm.Declaration, table *routing.Table) *Source {
	return &Source{Role: d.Role, Destination: d.Destination, Filters: d.Filters, Routing: table, bindings: table.Bindings(d.Destination)}
}

// Present decodes a stored message as a consumer sees it: a body is written once, so what has
// happened to the message since then is told by its reference. A retained message has no source.
func Present(m *message.Message, payload []byte, ref *fsm.Ref, from *Source) error {
	if err := m.Decode(payload); err != nil {
		return err
	}
	death, dead := ref.Death()
	if from != nil && from.Role == fsm.Schedule && !dead {
		m.Destination = from.Destination
		return nil
	}
	if ref.Is(fsm.Fired) {
		PresentFired(m, ref, dead)
	}
	if dead {
		m.OriginalDestination = death.Origin
		if death.Origin.IsZero() {
			m.OriginalDestination = firstTopic(m.Destination)
		}
		m.Properties.Set(message.FailureCause, message.String(death.Reason))
		m.Properties.Set(message.OriginalExpiration, message.Long(m.Expiration))
	}
	m.Expiration = ref.Deadline
	switch {
	case from == nil, from.Role == fsm.Subscription && len(from.Filters) == 0:
		m.Destination = firstTopic(m.Destination)
	case from.Role == fsm.Subscription && dead:
		m.Destination = from.anyTopic(message.Destination{})
	case from.Role == fsm.Subscription:
		from.arriveAtSubscription(m)
	case dead:
		m.Destination = from.Destination
	case from.Role == fsm.Recent:
		ArriveAt(m, from.Destination, from.Routing)
	default:
		from.arriveAtQueue(m)
	}
	return nil
}

// PresentFired turns a scheduled message into the one that its firing delivers.
func PresentFired(m *message.Message, ref *fsm.Ref, dead bool) {
	if dead && !slices.ContainsFunc(m.Properties, func(p message.Property) bool { return schedule.IsProperty(p.Name) }) {
		return // It only passed through a schedule on its way to be routed.
	}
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

// Deliveries counts a message's earlier deliveries. It is at least 1 if there may have been one.
func Deliveries(ref *fsm.Ref) int {
	if ref.Is(fsm.Suspect) {
		return max(int(ref.Deliveries), 1) // A client may give up by this count, so a doubt adds nothing to real failures.
	}
	return int(ref.Deliveries)
}
