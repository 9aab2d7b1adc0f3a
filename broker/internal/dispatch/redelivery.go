package dispatch

import (
	"container/heap"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/fsm"
)

// delayed is a message that waits for its redelivery.
type delayed struct {
	until int64
	id    fsm.MessageID
}

// delays is a heap of them.
type delays struct {
	heap  []delayed
	alarm commit.Alarm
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
func (q *Queue) delay(ref *fsm.Ref) {
	release := ref.NotBefore
	if ref.Deadline != 0 {
		release = min(release, ref.Deadline)
	}
	q.held.add(ref.ID)
	heap.Push(&q.delayed, delayed{release, ref.ID})
	q.term.Schedule(&q.delayed.alarm, q.term.Until(release), q.releaseDelayed)
}

func (q *Queue) releaseDelayed() {
	d := &q.delayed
	for now, n := q.term.Now(), 0; d.Len() > 0 && d.heap[0].until <= now && n < duePage; n++ {
		q.Offer(heap.Pop(d).(delayed).id)
	}
	if d.Len() > 0 {
		q.term.Schedule(&d.alarm, q.term.Until(d.heap[0].until), q.releaseDelayed)
	} else {
		d.heap = nil
	}
}

// Delayed returns how many messages wait for their redelivery, and when the first is due.
func (q *Queue) Delayed() (count int, first int64) {
	if q.delayed.Len() == 0 {
		return 0, 0
	}
	return q.delayed.Len(), q.delayed.heap[0].until
}

// Undelay frees those of refs that are held for a later redelivery. Any that dispatch meets again are delayed again.
func (q *Queue) Undelay(refs []fsm.Ref) {
	failed := map[fsm.MessageID]bool{}
	for i := range refs {
		if refs[i].NotBefore != 0 {
			failed[refs[i].ID] = true
		}
	}
	if len(failed) == 0 {
		return
	}
	q.delayed.heap = slices.DeleteFunc(q.delayed.heap, func(d delayed) bool {
		if failed[d.id] {
			q.Offer(d.id)
		}
		return failed[d.id]
	})
	heap.Init(&q.delayed)
}
