// Package mirror gives the queues to a store that keeps a copy of them, and fills an empty cluster from such a copy.
// Its functions take the lock themselves.
package mirror

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Read presents each item's message as its consumers see it, with the count of its earlier deliveries.
func Read(reader *stored.Reader, items []fsm.Item, visit func(item *fsm.Item, m *message.Message, deliveries int) error) error {
	blobs := make([]fsm.Blob, len(items))
	for i := range items {
		blobs[i] = items[i].Blob
	}
	payloads, err := reader.InBackground(blobs)
	if err != nil {
		return err
	}
	var m message.Message
	for i := range items {
		item := &items[i]
		if err := present(reader, &m, payloads[i], item); err != nil {
			return err
		}
		if err := reader.Parts(&m, item.Parts); err != nil {
			return err
		}
		if err := visit(item, &m, stored.Deliveries(&item.Ref)); err != nil {
			return err
		}
	}
	return nil
}

func present(reader *stored.Reader, m *message.Message, payload []byte, item *fsm.Item) error {
	from := *stored.SourceOf(&item.Queues[0].Declaration, reader.Routing())
	if from.Role == fsm.Subscription {
		if err := m.Decode(payload); err != nil {
			return err
		}
		from.Filters = commonTopic(m.Destination, item.Queues, reader.Routing())
	}
	return reader.Present(m, payload, &item.Ref, &from)
}

// commonTopic returns a topic through which a message reaches all of the subscriptions.
func commonTopic(sent message.Destination, subscriptions []*fsm.Queue, table *routing.Table) []fsm.Filter {
	topic, _, ok := table.Trace(sent, func(d message.Destination) bool {
		return !d.IsComposite() && !slices.ContainsFunc(subscriptions, func(q *fsm.Queue) bool { return !routing.AnyFilterCovers(q.Filters, d) })
	})
	if !ok {
		return subscriptions[0].Filters
	}
	return []fsm.Filter{{Pattern: topic.Name}}
}
