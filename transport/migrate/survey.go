package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	advisoryPrefix = "ActiveMQ.Advisory."
	// maxAdvisories is a prefetch that no broker's list of destinations or consumers should reach.
	maxAdvisories = 1 << 20
	// maxNamed is how many names a note lists.
	maxNamed = 20
)

// list returns the queues to move, and the names of all the source's destinations.
func (m *migration) list() (queues []message.Destination, found map[message.DestinationKind][]string, err error) {
	found = map[message.DestinationKind][]string{}
	err = m.advisories("Queue,"+advisoryPrefix+"Topic,"+advisoryPrefix+"TempQueue", func(about codec.Object) {
		info, ok := about.(*codec.DestinationInfo)
		if ok && info.Operation == codec.AddDestination && !info.Destination.IsPattern() && !info.Destination.IsComposite() &&
			!strings.HasPrefix(info.Destination.Name, advisoryPrefix) {
			found[info.Destination.Kind] = append(found[info.Destination.Kind], strings.Clone(info.Destination.Name))
		}
	})
	if err != nil && (!isRefusal(err) || len(m.Queues) == 0) {
		return nil, nil, fmt.Errorf("cannot list ActiveMQ's queues: %w", err)
	}
	queues, err = m.choose(found[message.Queue])
	return queues, found, err
}

// survey returns the queues to move, and notes what else the source has.
func (m *migration) survey() ([]message.Destination, error) {
	queues, found, err := m.list()
	if err != nil {
		return nil, err
	}
	if len(found) == 0 && len(queues) == 0 {
		m.note("ActiveMQ announced no queues. If it runs with advisorySupport=\"false\", name each queue.")
	}
	m.noteNames("Topics are not moved, so what their durable subscribers have not yet received stays", found[message.Topic])
	m.noteNames("Temporary queues are not moved", found[message.TempQueue])
	m.note("Scheduled messages that are not yet due stay at ActiveMQ, which does not announce them. Migrate again once they are.")
	return queues, errors.Join(m.noteConsumers(queues), m.noteBranches())
}

// advisories visits what ActiveMQ replays to a new consumer of those advisory topics.
// Without DispatchAsync all of that comes before the response.
func (m *migration) advisories(topics string, visit func(about codec.Object)) error {
	info := &codec.ConsumerInfo{
		ID: m.source.newConsumerID(), Destination: message.Destination{Kind: message.Topic, Name: advisoryPrefix + topics}, Prefetch: maxAdvisories,
	}
	err := m.source.request(info, func(o codec.Object) {
		if advisory, _ := messageIn(o, info.ID); advisory != nil {
			visit(advisory.Data)
		}
	})
	if err != nil {
		return err
	}
	return m.source.closeConsumer(info.ID)
}

// messageIn returns the message that o brings to a consumer. A dispatch without one ends a browse.
func messageIn(o codec.Object, consumer codec.ConsumerID) (m *codec.Message, dispatched bool) {
	dispatch, ok := o.(*codec.MessageDispatch)
	if !ok || dispatch.Consumer != consumer {
		return nil, false
	}
	m, _ = dispatch.Message.(*codec.Message)
	return m, true
}

// choose orders the wanted queues. Dead letters come last, because draining the others may add to them.
func (m *migration) choose(existing []string) ([]message.Destination, error) {
	wanted, chosen := m.Queues, map[message.Destination]bool{}
	if len(wanted) == 0 {
		wanted = []string{">"}
	}
	for _, text := range wanted {
		for _, pattern := range message.ParseDestination(text).Parts() {
			if pattern.Kind != message.Queue || pattern.Check() != nil {
				return nil, fmt.Errorf("%q does not name a queue", text)
			}
			// Without advisories a name has to be taken on trust. With them, a typing error must not create a queue.
			if !pattern.IsPattern() && len(existing) == 0 {
				chosen[pattern] = true
			} else if !pattern.IsPattern() && !slices.Contains(existing, pattern.Name) {
				return nil, fmt.Errorf("there is no queue %s", pattern.Name)
			}
			for _, name := range existing {
				if queue := (message.Destination{Kind: message.Queue, Name: name}); pattern.Covers(queue) {
					chosen[queue] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), func(a, b message.Destination) int {
		return cmp.Or(cmp.Compare(strings.Count(a.Name, "DLQ"), strings.Count(b.Name, "DLQ")), cmp.Compare(a.Name, b.Name))
	}), nil
}

func (m *migration) noteConsumers(queues []message.Destination) error {
	var consumed []string
	err := m.advisories("Consumer.Queue.>", func(about codec.Object) {
		if info, ok := about.(*codec.ConsumerInfo); ok && !info.Browser && slices.ContainsFunc(queues, info.Destination.Covers) {
			consumed = append(consumed, strings.Clone(info.Destination.Name))
		}
	})
	m.noteNames("Consumers are still attached to these queues, and keep the messages that they are sent", consumed)
	return unlessRefused(err)
}

func (m *migration) noteBranches() error {
	var branches []string
	err := m.source.request(&codec.TransactionInfo{Connection: codec.ConnectionID{Value: m.source.id}, Step: codec.Recover}, func(o codec.Object) {
		if response, ok := o.(*codec.DataArrayResponse); ok {
			for _, element := range response.Data {
				if id, ok := element.(*codec.TransactionID); ok {
					branches = append(branches, id.Branch())
				}
			}
		}
	})
	m.noteNames("Prepared XA branches are not moved, so let their transaction manager finish them and migrate again", branches)
	return unlessRefused(err)
}

// unlessRefused is for questions that the user may lack the right to ask.
func unlessRefused(err error) error {
	if isRefusal(err) {
		return nil
	}
	return err
}

func (m *migration) noteNames(what string, names []string) {
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(names) > maxNamed:
		m.note("%s: %s and %d more.", what, strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	case len(names) > 0:
		m.note("%s: %s.", what, strings.Join(names, ", "))
	}
}
