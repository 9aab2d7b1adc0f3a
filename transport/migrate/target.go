package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// A failover takes under a second, so a cluster that is away for longer needs its operator.
	firstConnectTime = 3 * time.Second
	reconnectTime    = time.Minute
	reconnectPause   = 100 * time.Millisecond
)

// place is where a target is to put messages: a queue, a durable subscription or, with neither, its schedule.
type place struct {
	queue        message.Destination
	subscription *subscription
}

// giver is the source's part in carrying a batch.
type giver struct {
	// conn is nil where letting go cannot be part of a transaction.
	conn *connection
	// letGo removes from the source what the target has stored, in that transaction if it is not zero.
	letGo func(codec.TransactionID) error
}

// target is the broker that takes the messages.
type target interface {
	// open creates a place if need be, and chooses it for the batches that follow.
	open(ctx context.Context, p place) error
	// carry stores a batch, and has the source let go of it. It leaves each parcel with its outcome.
	carry(ctx context.Context, batch []parcel, from giver) error
	// finish says that the source has no more for the place.
	finish(ctx context.Context) error
	address() string
	close()
}

func (m *migration) openTarget(ctx context.Context) error {
	c, err := dialUntil(ctx, m.To, time.Now().Add(firstConnectTime))
	if err != nil {
		return fmt.Errorf("cannot connect to the target: %w", err)
	}
	m.report.Target, m.targetID, m.targetName = c.kind(), c.Broker.ID, c.Broker.Name
	switch {
	case c.Broker.ID == m.source.Broker.ID && c.Broker.Ferry:
		err = errors.New("the source is a ferry, and the same one as the target")
	case !c.Broker.Ferry && !m.source.Broker.Ferry:
		err = fmt.Errorf("the broker at %s is not a ferry, and nor is the source", m.To.URL)
	case c.Broker.Ferry:
		t := newFerryTarget(m, c)
		if err = t.logIn(); err == nil {
			m.target, m.bridged, m.returns = t, t.flow&intake.Inward != 0, t.flow&intake.Outward != 0
		}
	default:
		t := &activeMQTarget{migration: m, conn: c}
		if err = t.logIn(); err == nil {
			m.target = t
		}
	}
	if err != nil {
		c.drop()
	}
	return err
}

func dialUntil(ctx context.Context, b Broker, deadline time.Time) (*connection, error) {
	for {
		c, err := dial(ctx, b)
		if err == nil || time.Now().After(deadline) {
			return c, err
		}
		select {
		case <-time.After(reconnectPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// sendAll sends the parcels that have no answer yet, as adjust changes them, and waits for each answer.
func (c *connection) sendAll(ctx context.Context, batch []parcel, adjust func(*parcel, *codec.Message)) error {
	var converter codec.Converter
	unanswered := map[int32]*parcel{}
	for i := range batch {
		if p := &batch[i]; !p.answered {
			var w codec.Message
			if p.failure = converter.ToWire(p.message, c.encoder.Version, &w); p.failure == nil {
				w.ResponseRequired, w.Producer = true, c.producer()
				adjust(p, &w)
				p.failure = c.queue(&w)
			}
			if p.answered = p.failure != nil; !p.answered {
				unanswered[w.CommandID] = p
			}
		}
	}
	if err := c.flush(); err != nil {
		return err
	}
	for lastHeard := time.Now(); len(unanswered) > 0; {
		object, err := c.next(time.Second)
		if errors.Is(err, errQuiet) && ctx.Err() == nil && time.Since(lastHeard) < patience {
			continue
		} else if err != nil {
			return err
		}
		if id, failure := answerIn(object); unanswered[id] != nil {
			result, _ := object.(*codec.IntegerResponse)
			p := unanswered[id]
			p.answered, p.failure, p.duplicate, lastHeard = true, failure, result != nil && result.Result == intake.Duplicate, time.Now()
			delete(unanswered, id)
		}
	}
	return nil
}
