package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// stallTime is how long the source may keep back messages that a browser sees, or keep getting new ones.
	stallTime = 5 * time.Second
	// copyQuiet is the silence after which a copy takes a queue to have no more.
	copyQuiet = 2 * time.Second
	// browsePage is where ActiveMQ's browsers stop, unless its maxBrowsePageSize is set.
	browsePage = 400
)

func (m *migration) moveQueues(ctx context.Context) error {
	done := map[message.Destination]bool{}
	// Expired messages that the first round turns up may make a new dead-letter queue.
	for round := range 2 {
		if round > 0 {
			if err := m.listQueues(); err != nil {
				return err
			}
		}
		queues, err := m.choice.ofQueues(m.holdings.queues)
		if err != nil {
			return err
		}
		for _, queue := range slices.DeleteFunc(queues, func(queue message.Destination) bool { return done[queue] }) {
			done[queue] = true
			d := m.newDrain(m.source, queue.Name)
			err := d.moveQueue(ctx, queue)
			if err := m.conclude(d.result, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// isConsumed reports whether an application, or another broker than the target, takes from a queue at the source.
func (m *migration) isConsumed(queue message.Destination) bool {
	return slices.ContainsFunc(m.holdings.consumers, func(c consumer) bool {
		return !slices.Contains(c.path, m.targetID) && mayShare(c.destination, queue)
	})
}

func (d *drain) moveQueue(ctx context.Context, queue message.Destination) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if d.DryRun {
		return d.count(ctx, queue)
	}
	if err := d.target.open(ctx, place{queue: queue}); err != nil || d.CreateOnly {
		return err
	}
	if d.Copy {
		return d.copyQueue(ctx, queue)
	}
	if d.returns && d.isConsumed(queue) {
		d.note("%s: its consumers are still at %s and take its messages there, so it was only created.", queue.Name, d.report.Source)
		return nil
	}
	waiting, err := d.isAnyWaiting(ctx, queue)
	if err == nil && waiting {
		err = d.consume(&codec.ConsumerInfo{Destination: queue, DispatchAsync: true}, func() error { return d.drainQueue(ctx, queue) })
	}
	if err != nil {
		return err
	}
	return d.target.finish(ctx)
}

func (d *drain) drainQueue(ctx context.Context, queue message.Destination) error {
	for lastMoved, lastFull := time.Now(), time.Now(); ; {
		if err := d.gather(ctx, quietTime); err != nil {
			return err
		}
		full := len(d.arrived) >= d.window
		if len(d.arrived) > 0 {
			if err := d.carry(ctx); err != nil {
				return err
			}
			lastMoved = time.Now()
		}
		if full {
			lastFull = time.Now()
			continue
		}
		// A short batch may only mean that the source is reading its store, so ask.
		waiting, err := d.isAnyWaiting(ctx, queue)
		switch {
		case err != nil || !waiting && len(d.arrived) == 0:
			return err
		case time.Since(lastMoved) > stallTime && len(d.arrived) == 0:
			return stopFor("%s does not hand it over: another consumer may hold it, own its message group or be exclusive", d.report.Source)
		case time.Since(lastFull) > 2*stallTime && len(d.arrived) > 0:
			return stopFor("its producers are still sending to %s", d.report.Source)
		}
	}
}

// copyQueue browses. Where ActiveMQ's browser stops short, it takes the messages and then gives them back,
// unless that would keep them from a consumer meanwhile.
func (d *drain) copyQueue(ctx context.Context, queue message.Destination) error {
	if err := d.count(ctx, queue); err != nil || d.result.Messages == 0 {
		return err
	}
	borrows := d.result.AtLeast && !d.isConsumed(queue)
	if d.result = (Queue{Name: queue.Name, AtLeast: d.result.AtLeast && !borrows}); d.result.AtLeast {
		d.note("%s: it has consumers, so only what ActiveMQ shows a browser was copied.", queue.Name)
	}
	return d.consume(&codec.ConsumerInfo{Destination: queue, Browser: !borrows, DispatchAsync: true}, func() error {
		for {
			if err := d.gather(ctx, copyQuiet); err != nil || len(d.arrived) == 0 {
				return err
			}
			if err := d.carry(ctx); err != nil || d.ended && len(d.arrived) == 0 {
				return err
			}
		}
	})
}

func (d *drain) isAnyWaiting(ctx context.Context, queue message.Destination) (waiting bool, err error) {
	err = d.browse(ctx, queue, 1, func(m *codec.Message) bool {
		waiting = !d.refused[keyOf(&m.ID)]
		return !waiting
	})
	return waiting, err
}

func (d *drain) count(ctx context.Context, queue message.Destination) error {
	err := d.browse(ctx, queue, batchMessages, func(m *codec.Message) bool {
		d.result.Messages++
		d.result.Bytes += int64(sizeOf(m))
		d.showProgress()
		return true
	})
	d.result.AtLeast = d.result.Messages >= browsePage && !d.conn.Broker.Ferry
	return err
}

// browse visits a queue's messages while visit returns true.
func (d *drain) browse(ctx context.Context, queue message.Destination, prefetch int32, visit func(*codec.Message) bool) error {
	var done, unflushed bool
	var failure error
	info := &codec.ConsumerInfo{Destination: queue, Browser: true, Prefetch: prefetch, DispatchAsync: true}
	err := d.conn.openConsumer(info, func(m *codec.Message) {
		if done = done || m == nil || !visit(m); !done {
			unflushed = true
			failure = d.conn.queue(&codec.MessageAck{Destination: queue, Consumer: info.ID, Kind: codec.IndividualAck, First: m.ID, Last: m.ID, Count: 1})
		}
	})
	for err == nil && !done {
		unflushed = false
		err = errors.Join(d.conn.await(patience, func() bool { return done || unflushed }), failure, ctx.Err())
	}
	if err != nil {
		return err
	}
	return d.conn.closeConsumer(info.ID)
}
