package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

// ferryTarget talks to a ferry's intake, and rides out its failovers.
type ferryTarget struct {
	to         Broker
	properties peer.Properties
	copies     bool
	conn       *connection // nil after a failure
	remote     string
	flow       intake.Flow
	place      place
}

func newFerryTarget(m *migration, c *connection) *ferryTarget {
	source := m.source.Broker.Name
	if m.source.Broker.Ferry {
		source = m.source.Broker.ID
	}
	if m.Copy {
		source += " (a copy)" // What an interrupted rehearsal leaves in doubt must not count for the real run.
	}
	return &ferryTarget{
		to: m.To, copies: m.Copy, conn: c, remote: c.RemoteAddr().String(),
		properties: peer.Properties{intake.Property: m.source.Broker.ID, intake.SourceProperty: source},
	}
}

func (t *ferryTarget) logIn() error {
	err := t.conn.logInAsBroker(t.to, t.properties, func(o codec.Object) {
		if response, ok := o.(*codec.IntegerResponse); ok {
			t.flow |= intake.Flow(response.Result)
		}
	})
	if err != nil {
		return fmt.Errorf("cannot log in at ferry, which has to be as new as this command: %w", err)
	}
	return nil
}

func (t *ferryTarget) address() string { return t.remote }

func (t *ferryTarget) close() {
	if t.conn != nil {
		t.conn.close()
	}
}

// retry runs a step until ferry has answered it, on a new connection if need be.
func (t *ferryTarget) retry(ctx context.Context, step func(again bool) error) (err error) {
	for deadline, again := time.Now().Add(reconnectTime), false; ; again = true {
		if t.conn == nil {
			if t.conn, err = dialUntil(ctx, t.to, deadline); err != nil {
				return fmt.Errorf("cannot connect to ferry: %w", err)
			}
			if err = t.logIn(); err == nil {
				err = t.choose()
			}
		}
		if err == nil {
			err = step(again)
		}
		if err == nil || isRefusal(err) {
			return err
		}
		t.conn.drop()
		if t.conn = nil; ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("ferry does not confirm, perhaps because the queue or the store is full: %w", err)
		}
	}
}

func (t *ferryTarget) choose() error {
	switch p := t.place; {
	case p.subscription != nil:
		return t.conn.request(p.subscription.consumerInfo(), nil)
	case p.queue.IsZero():
		return t.control(intake.Jobs)
	default:
		return t.conn.request(&codec.DestinationInfo{Destination: p.queue}, nil)
	}
}

func (t *ferryTarget) control(command string) error {
	return t.conn.request(&codec.ControlCommand{Command: command}, nil)
}

func (t *ferryTarget) open(ctx context.Context, p place) error {
	t.place = p
	switch err := t.retry(ctx, func(bool) error { return t.choose() }); {
	case err != nil:
		return err
	case t.copies:
		return t.finish(ctx)
	case p.subscription != nil:
		// What was published here before the subscription began has to reach the old one before that is emptied.
		return t.retry(ctx, func(bool) error { return t.control(intake.Flush) })
	default:
		return nil
	}
}

func (t *ferryTarget) carry(ctx context.Context, batch []parcel, from giver) error {
	err := t.retry(ctx, func(again bool) error {
		var resent []*parcel
		for i := range batch {
			if again && !batch[i].answered {
				resent = append(resent, &batch[i])
			}
		}
		defer func() {
			for _, p := range resent {
				p.duplicate = false // It was this very run that stored it.
			}
		}()
		return t.conn.sendAll(ctx, batch, func(*parcel, *codec.Message) {})
	})
	if err == nil {
		err = from.letGo(codec.TransactionID{})
	}
	if err != nil {
		return err
	}
	return t.retry(context.WithoutCancel(ctx), func(bool) error { return t.control(intake.Release) })
}

func (t *ferryTarget) finish(ctx context.Context) error {
	return t.retry(ctx, func(bool) error { return t.control(intake.Finish) })
}
