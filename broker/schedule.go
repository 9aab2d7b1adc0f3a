package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// emptyScheduleLife is how long a schedule waits for another message before it is dropped.
const emptyScheduleLife = time.Second

// scheduleFor returns the queue that holds the messages for d until they are due.
func (b *Broker) scheduleFor(d message.Destination) (*queue, error) {
	if q := b.schedules[d]; q != nil {
		return q, nil
	}
	if err := b.checkRoomForQueue(); err != nil {
		return nil, err
	}
	return b.declare(fsm.Declaration{Role: fsm.Schedule, Destination: d.Clone()}), nil
}

// retireLater drops a schedule that stays empty. Otherwise each topic or temporary
// queue that ever had a scheduled message would count as a destination for good.
func (q *queue) retireLater() {
	b := q.broker
	if q.dropped || q.messages().Len() > 0 {
		return
	}
	b.schedule(&q.reaper, emptyScheduleLife, func() {
		if q.messages().Len() == 0 && q.inflow.total(b.committed).messages == 0 {
			b.drop(q)
		}
		q.retireLater()
	})
}

// fire delivers the due messages of a schedule. It runs without the lock, because it has to read them.
func (q *queue) fire(due []fsm.Ref) {
	b := q.broker
	var failed error
	err := b.readEach(q, due, func(ref *fsm.Ref, m *message.Message) {
		if failed == nil && q.name.Kind.IsTopic() && ref.Is(fsm.Large) {
			failed = q.readRest(ref.ID, m) // for live subscribers
		}
		if failed == nil {
			b.lock()
			defer b.unlock()
			failed = q.fireOne(ref, m)
		}
	})
	b.lock()
	defer b.unlock()
	if cmp.Or(err, failed) != nil {
		b.watchDeadlines(q, nowMillis()+readRetryDelay.Milliseconds())
	}
}

// readRest completes the body of a large message, if that is still there. It runs without the lock.
func (q *queue) readRest(id fsm.MessageID, m *message.Message) error {
	b := q.broker
	b.lock()
	ref, _ := q.messages().Find(id)
	parts := b.state.Parts(&ref)
	b.unlock()
	return b.readParts(m, parts)
}

// fireOne delivers a due message. Like a producer it waits at a limit, but it is never refused for waiting too long.
func (q *queue) fireOne(ref *fsm.Ref, m *message.Message) error {
	b, r := q.broker, &q.broker.router
	defer r.reset()
	p, _ := planOf(m)
	var life int64
	if m.Expiration != 0 {
		life = min(max(m.Expiration-m.Timestamp, 1), maxDelay)
	}
	presentFired(m, &fsm.Ref{ID: b.nextSerial(nowMillis())}, false)
	for {
		if _, ok := q.messages().Find(ref.ID); !ok || q.held.has(ref.ID) {
			return nil
		}
		now, size := nowMillis(), b.state.Size(ref)
		move := fsm.Move{Queue: q.ID, ID: ref.ID, Again: p.again(ref, now)}
		if life != 0 {
			move.Deadline = now + life
		}
		m.Timestamp, m.Expiration = now, move.Deadline
		o, err := q.routeFiring(m, move.Again != 0)
		switch {
		case err != nil:
			q.deadLetter(ref, err.Error(), 0)
			return nil
		case o == nil:
			r.resolveTargets(0)
			move.Targets = r.targets
			b.record(r.size()).Move(&move)
			b.promise(r.queues, load{1, size}, nil)
			r.publish(m, nil, b.lastBatch)
			b.watchDeadlines(q, move.Again)
			return nil
		}
		if err := b.awaitEasing(context.Background(), o, holdRecheck); err != nil {
			return err
		}
	}
}

// routeFiring routes a due message. It returns a limit to wait at, or why the message can never be delivered.
func (q *queue) routeFiring(m *message.Message, repeats bool) (*obstacle, error) {
	b, r, size := q.broker, &q.broker.router, int64(len(m.Body))
	r.reset()
	if err := cmp.Or(r.add(b, q.Destination, m, nil), r.checkSize()); err != nil {
		return nil, err
	}
	// The last firing takes no more of the store, and only consuming it can make room there.
	o := b.obstacleTo(r, size, repeats && len(r.queues) > 0)
	if o != nil && CodeOf(o.err) == TooLarge {
		return nil, o.err
	}
	// A subscription may just have gone with a stalled client, and a move to nothing but that would not happen.
	r.queues = keep(r.queues, func(q *queue) bool { return !q.dropped })
	return o, nil
}
