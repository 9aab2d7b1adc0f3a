package migrate

import (
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const renamedPrefix = "migrated_"

// scheduling are the properties that would make a broker hold back a message which has lain in a queue.
var scheduling = []string{message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron}

// parcel is a message on its way.
type parcel struct {
	sourceID      codec.MessageID
	message       *message.Message
	size          int
	renamed, blob bool

	answered  bool
	duplicate bool
	failure   error
}

func sizeOf(m *codec.Message) int { return len(m.Content) + len(m.Properties) }

// key is unique in a queue, unlike the text that AMQP clients may give as an id.
func keyOf(id *codec.MessageID) [16]byte { return peer.Fingerprint(id, 0) }

// cloneID returns an id that outlasts its frame.
func cloneID(id *codec.MessageID) codec.MessageID {
	clone := *id
	clone.Text, clone.Producer.Connection = strings.Clone(id.Text), strings.Clone(id.Producer.Connection)
	return clone
}

// pack makes a copy of w for the target. A zero queue leaves it its destination.
func (m *migration) pack(w *codec.Message, queue message.Destination) parcel {
	p := parcel{sourceID: cloneID(&w.ID), size: sizeOf(w), blob: w.Kind == codec.TypeBlobMessage}
	var packed message.Message
	if p.failure = new(codec.Converter).FromWire(w, &packed); p.failure != nil {
		p.answered = true
		return p
	}
	if id := w.ID; m.source.Broker.Ferry {
		peer.Qualify(&id, &packed, m.source.Broker.ID)
		packed.ID, packed.Producer = id.Text, id.Producer.String()
	}
	if !queue.IsZero() {
		// A copy made for a virtual topic or a composite may still name where it was first sent.
		if packed.Destination != queue && packed.OriginalDestination.IsZero() {
			packed.OriginalDestination = packed.Destination
		}
		packed.Destination = queue
	}
	p.message = packed.Clone()
	return p
}

// pathAtTarget says that a message has been at the source, so that no bridge takes it straight back.
// ActiveMQ would then never pass a queue's message on, so there it starts afresh.
func (m *migration) pathAtTarget(queue message.Destination) []codec.Object {
	if !queue.IsZero() && m.report.Target != "ferry" {
		return nil
	}
	return codec.PathOf([]string{m.source.Broker.ID})
}

func (p *parcel) disarm() {
	for _, name := range scheduling {
		if value, ok := p.message.Properties.Get(name); ok {
			p.message.Properties.Delete(name)
			p.message.Properties.Set(renamedPrefix+name, value)
			p.renamed = true
		}
	}
}
