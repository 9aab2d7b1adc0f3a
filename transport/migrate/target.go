package migrate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// A failover takes under a second, so a cluster that is away for longer needs its operator.
	firstConnectTime = 3 * time.Second
	reconnectTime    = time.Minute
	reconnectPause   = 100 * time.Millisecond

	renamedPrefix = "migrated_"
)

// activeProperties would make ferry act on a message that has lain in a queue without being acted on.
var activeProperties = []string{
	message.DuplicateID, message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron,
}

// target is the ferry side.
type target struct {
	Broker
	peer      *peer
	converter codec.Converter
	producer  codec.ProducerID
	sequence  uint64
}

// parcel is a message on its way.
type parcel struct {
	sourceID      codec.MessageID
	message       *message.Message
	size          int
	renamed, blob bool

	answered bool
	failure  error
}

// identity is unique in a queue, unlike the text that AMQP clients may give as an id.
func identity(id *codec.MessageID) string {
	return id.Producer.String() + ":" + strconv.FormatInt(id.Sequence, 10)
}

func sizeOf(m *codec.Message) int { return len(m.Content) + len(m.Properties) }

// pack makes a copy of w that is ready for ferry's queue.
func (t *target) pack(w *codec.Message, queue message.Destination) parcel {
	p := parcel{sourceID: w.ID, size: sizeOf(w), blob: w.Kind == codec.TypeBlobMessage}
	p.sourceID.Text, p.sourceID.Producer.Connection = strings.Clone(w.ID.Text), strings.Clone(w.ID.Producer.Connection)
	var m message.Message
	if p.failure = t.converter.FromWire(w, &m); p.failure != nil {
		p.answered = true
		return p
	}
	for _, name := range activeProperties {
		if value, ok := m.Properties.Get(name); ok {
			m.Properties.Delete(name)
			m.Properties.Set(renamedPrefix+name, value)
			p.renamed = true
		}
	}
	m.Properties.Set(message.DuplicateID, message.String(identity(&w.ID)))
	// A copy made for a virtual topic or a composite may still name where it was first sent.
	if m.Destination != queue && m.OriginalDestination.IsZero() {
		m.OriginalDestination = m.Destination
	}
	m.Destination = queue
	// Consumers see the old id, but the sequence is new: a queue does not give the old ones up in order,
	// and ferry would take a late one for a resend.
	t.sequence++
	m.ID, m.Producer, m.Sequence = m.MessageID(), t.producer.String(), t.sequence
	p.message = m.Clone()
	return p
}

func (t *target) connect(ctx context.Context) error {
	err := t.connectUntil(ctx, time.Now().Add(firstConnectTime))
	if err == nil {
		t.producer = codec.ProducerID{Connection: t.peer.id, Session: 1, Value: 1}
	}
	return err
}

func (t *target) connectUntil(ctx context.Context, deadline time.Time) (err error) {
	for {
		t.peer, err = connect(ctx, t.Broker)
		switch {
		case err == nil && !t.peer.isFerry:
			return fmt.Errorf("the broker at %s is not a ferry", t.URL)
		case err == nil:
			return nil
		case isRefusal(err) || time.Now().After(deadline):
			return fmt.Errorf("cannot connect to ferry: %w", err)
		}
		select {
		case <-time.After(reconnectPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *target) close() {
	if t.peer != nil {
		t.peer.close()
	}
}

// send returns once ferry has answered for every parcel, across failovers if need be.
func (t *target) send(ctx context.Context, batch []parcel) error {
	for deadline := time.Now().Add(reconnectTime); ; {
		err := t.attempt(ctx, batch)
		if err == nil {
			return nil
		}
		t.peer.drop()
		t.peer = nil
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("ferry does not confirm, perhaps because the queue or the store is full: %w", err)
		}
		if err := t.connectUntil(ctx, deadline); err != nil {
			return err
		}
	}
}

func (t *target) attempt(ctx context.Context, batch []parcel) error {
	unanswered := map[int32]*parcel{}
	for i := range batch {
		if p := &batch[i]; !p.answered {
			var w codec.Message
			if p.failure = t.converter.ToWire(p.message, t.peer.encoder.Version, &w); p.failure == nil {
				w.ResponseRequired = true
				p.failure = t.peer.queue(&w)
			}
			if p.answered = p.failure != nil; !p.answered {
				unanswered[w.CommandID] = p
			}
		}
	}
	if err := t.peer.flush(); err != nil {
		return err
	}
	for lastHeard := time.Now(); len(unanswered) > 0; {
		object, err := t.peer.next(time.Second)
		if errors.Is(err, errQuiet) && ctx.Err() == nil && time.Since(lastHeard) < patience {
			continue
		} else if err != nil {
			return err
		}
		if id, failure := answerIn(object); unanswered[id] != nil {
			unanswered[id].answered, unanswered[id].failure, lastHeard = true, failure, time.Now()
			delete(unanswered, id)
		}
	}
	return nil
}
