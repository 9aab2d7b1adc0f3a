package broker

import (
	"container/heap"
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// duePage is how many due messages are dealt with between two commits.
	duePage = 2048
	// The shortest pauses between two sweeps of one queue. Dispatch never delivers an expired message anyway.
	expirySpacing   = 100 * time.Millisecond
	scheduleSpacing = 5 * time.Millisecond
	// heldExpiryRecheck is how often to look again at expired messages that consumers hold.
	heldExpiryRecheck = time.Second
)

// deadlineWatch runs a queue's sweeps for expired or due messages. A queue without deadlines has none.
type deadlineWatch struct {
	alarm    alarm
	next     int64 // the earliest deadline that the alarm or a running sweep has to deal with, or zero
	sweeping bool
	swept    time.Time
}

func (b *Broker) watchDeadlines(q *queue, deadline int64) {
	w := &q.deadlines
	if deadline == 0 || w.next != 0 && w.next <= deadline || q.dropped {
		return
	}
	if w.next = deadline; w.sweeping {
		return
	}
	spacing := expirySpacing
	if q.Role == fsm.Schedule {
		spacing = scheduleSpacing
	}
	b.schedule(&w.alarm, max(until(deadline), spacing-time.Since(w.swept)), q.sweep)
}

func (q *queue) sweep() {
	b, w := q.broker, &q.deadlines
	now, skipped := nowMillis(), false
	due, later := q.messages().Due(now, duePage, func(id fsm.MessageID) bool {
		held := q.held.has(id)
		skipped = skipped || held
		return held
	})
	if recheck := now + heldExpiryRecheck.Milliseconds(); skipped && (later == 0 || later > recheck) {
		later = recheck
	}
	w.next, w.swept = 0, time.Now()
	if len(due) == 0 {
		b.watchDeadlines(q, later)
		return
	}
	if len(due) == duePage {
		later, w.swept = now, time.Time{}
	}
	if q.Role != fsm.Schedule {
		for i := range due {
			q.expire(&due[i], 0)
		}
	}
	w.sweeping = true
	b.spawn(func() {
		if q.role == fsm.Schedule {
			q.fire(due)
		}
		b.lock()
		defer b.unlock()
		_ = b.awaitCommit(context.Background(), b.lastBatch) // it fails only when the term, and so all sweeping, ends
		arrived := w.next
		w.sweeping, w.next = false, 0
		b.watchDeadlines(q, later)
		b.watchDeadlines(q, arrived)
	})
}

// delayed is a message that waits for its redelivery.
type delayed struct {
	until int64
	id    fsm.MessageID
}

// delays is a heap of them.
type delays struct {
	heap  []delayed
	alarm alarm
}

func (d *delays) Len() int           { return len(d.heap) }
func (d *delays) Less(i, j int) bool { return d.heap[i].until < d.heap[j].until }
func (d *delays) Swap(i, j int)      { d.heap[i], d.heap[j] = d.heap[j], d.heap[i] }
func (d *delays) Push(x any)         { d.heap = append(d.heap, x.(delayed)) }

func (d *delays) Pop() any {
	last := d.heap[len(d.heap)-1]
	d.heap = d.heap[:len(d.heap)-1]
	return last
}

// delay holds a message back until it may be redelivered, or expires.
func (q *queue) delay(ref *fsm.Ref) {
	release := ref.NotBefore
	if ref.Deadline != 0 {
		release = min(release, ref.Deadline)
	}
	q.held.add(ref.ID)
	heap.Push(&q.delayed, delayed{release, ref.ID})
	q.broker.schedule(&q.delayed.alarm, until(release), q.releaseDelayed)
}

func (q *queue) releaseDelayed() {
	d := &q.delayed
	for now, n := nowMillis(), 0; d.Len() > 0 && d.heap[0].until <= now && n < duePage; n++ {
		q.offer(heap.Pop(d).(delayed).id)
	}
	if d.Len() > 0 {
		q.broker.schedule(&d.alarm, until(d.heap[0].until), q.releaseDelayed)
	} else {
		d.heap = nil
	}
}
