package broker

import (
	"errors"
	"slices"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Reading stored messages. Nothing here runs under the lock, except present on data that is at hand.

// load decodes a parcel's message from the payload of its first blob, and reads the rest of a large one.
// It reports false if the message has been collected meanwhile, or a browser does not want it.
func (b *Broker) load(m *message.Message, p *parcel, payload []byte) (wanted bool, err error) {
	if payload == nil {
		return false, nil
	}
	if err := present(m, payload, &p.ref, p.queue); err != nil {
		return false, err
	}
	if c := p.consumer; c.options.Browse && !c.selector.Matches(m, deliveriesOf(&p.ref)) {
		return false, nil
	}
	if err = b.readParts(m, p.parts); errors.Is(err, cluster.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

// readParts completes the body of a large message.
func (b *Broker) readParts(m *message.Message, parts []fsm.Blob) error {
	if len(parts) == 0 {
		return nil
	}
	size := len(m.Body)
	for _, part := range parts {
		size += int(part.Size)
	}
	body := append(make([]byte, 0, size), m.Body...)
	for _, part := range parts {
		payload, err := b.term.Read(part)
		if err != nil {
			return err
		}
		body = append(body, payload...)
	}
	m.Body = body
	return nil
}

// readEach presents the header of each of a queue's messages to visit, a page at a time.
// The body of a large message is incomplete, and a message that has been collected is left out.
func (b *Broker) readEach(q *queue, refs []fsm.Ref, visit func(*fsm.Ref, *message.Message)) error {
	var (
		m     message.Message
		blobs []fsm.Blob
	)
	for len(refs) > 0 {
		blobs = blobs[:0]
		for size := 0; len(blobs) < min(len(refs), b.config.Limits.PageSize) && size < pageBytes; {
			blobs = append(blobs, refs[len(blobs)].Blob)
			size += int(blobs[len(blobs)-1].Size)
		}
		payloads, err := b.readInBackground(blobs)
		if err != nil {
			return b.unreadable(err)
		}
		for i, payload := range payloads {
			if payload == nil {
				continue
			}
			if err := present(&m, payload, &refs[i], q); err != nil {
				return b.unreadable(err)
			}
			visit(&refs[i], &m)
		}
		refs = refs[len(blobs):]
	}
	return nil
}

func (b *Broker) readInBackground(blobs []fsm.Blob) ([][]byte, error) {
	b.readers <- struct{}{}
	defer func() { <-b.readers }()
	payloads := make([][]byte, len(blobs))
	return payloads, b.term.ReadPage(blobs, payloads)
}

// unreadable reports a failed read. The cluster heals the damage or ends the term, so clients just try again.
func (b *Broker) unreadable(err error) error {
	select {
	case <-b.Done():
		return errNotLeader
	default:
		b.log.Error("cannot read a stored message", "error", err)
		return refuse(Unavailable, "a stored message cannot be read: %v", err)
	}
}

// present decodes a stored message as a consumer of q sees it: a body is written once,
// so what has happened to the message since then is told by its reference. q is nil for a retained message.
func present(m *message.Message, payload []byte, ref *fsm.Ref, q *queue) error {
	if err := m.Decode(payload); err != nil {
		return err
	}
	if q != nil && q.role == fsm.Schedule {
		m.Destination = q.name
		return nil
	}
	death, dead := ref.Death()
	if ref.Is(fsm.Fired) {
		presentFired(m, ref, dead)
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
	case q != nil && q.role == fsm.Plain:
		if !dead && m.Destination.Kind == message.Topic && m.OriginalDestination.IsZero() && !m.Destination.IsComposite() {
			m.OriginalDestination = m.Destination
		}
		m.Destination = q.name
	case m.Destination.IsComposite():
		m.Destination = firstTopic(m.Destination, q)
	}
	return nil
}

func presentFired(m *message.Message, ref *fsm.Ref, dead bool) {
	plan, _ := planOf(m)
	m.Properties.Set(message.ScheduledJobID, message.String(m.MessageID()))
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return isScheduling(p.Name) })
	if plan.recurs() {
		m.ID, m.Producer, m.Sequence, m.Serial = "", "", 0, uint64(ref.ID)
	}
	if !dead {
		m.Timestamp = ref.ID.Time()
	}
}

// firstTopic picks the topic through which a send to a composite reached a subscription.
func firstTopic(sent message.Destination, subscription *queue) message.Destination {
	topics := slices.DeleteFunc(sent.Parts(), func(d message.Destination) bool { return d.Kind != message.Topic })
	if len(topics) == 0 {
		return sent
	}
	if subscription != nil {
		filters := *subscription.topics.Load()
		for _, topic := range topics {
			if slices.ContainsFunc(filters, func(f Filter) bool { return topicOf(f).Covers(topic) }) {
				return topic
			}
		}
	}
	return topics[0]
}

func deliveriesOf(ref *fsm.Ref) int {
	if ref.Is(fsm.Suspect) {
		return int(ref.Deliveries) + 1
	}
	return int(ref.Deliveries)
}
