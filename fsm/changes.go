package fsm

import (
	"container/heap"
	"iter"
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// Item is a message of a View with where it is: in one queue, or in some subscriptions.
type Item struct {
	Ref
	Parts  []Blob
	Queues []*Queue
}

// Since yields, in the order of their ids, the messages that v's queues hold and did not hold in other, which
// may be nil. It looks only at the queues that pass include, and skips the chunks that the two views share.
func (v *View) Since(other *View, include func(*Queue) bool) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for cursors := v.cursorsSince(other, include); len(cursors) > 0; {
			item := Item{Ref: cursors[0].ref}
			item.Parts = v.Parts(&item.Ref)
			for len(cursors) > 0 && cursors[0].ref.ID == item.ID {
				item.Queues = append(item.Queues, cursors[0].queue)
				if cursors[0].advance() {
					heap.Fix(&cursors, 0)
				} else {
					heap.Pop(&cursors)
				}
			}
			if !yield(item) {
				return
			}
		}
	}
}

func (v *View) cursorsSince(other *View, include func(*Queue) bool) (cursors cursorHeap) {
	var empty Queue
	for _, q := range v.Queues() {
		if q.count == 0 || !include(q) {
			continue
		}
		known := &empty
		if other != nil {
			if before := other.Queue(q.ID); before != nil && include(before) {
				known = before
			}
		}
		for i := range q.lanes {
			if c := (cursor{queue: q, chunks: q.lane(i).chunks, known: known.lane(i)}); c.advance() {
				cursors = append(cursors, new(c))
			}
		}
	}
	heap.Init(&cursors)
	return cursors
}

// cursor walks the messages of a lane that another lane lacks.
type cursor struct {
	queue  *Queue
	chunks []*chunk
	slot   int
	known  *lane
	ref    Ref
}

func (c *cursor) advance() bool {
	for ; len(c.chunks) > 0; c.chunks, c.slot = c.chunks[1:], 0 {
		current := c.chunks[0]
		if c.slot == 0 && c.known.shares(current) {
			continue
		}
		for c.slot < len(current.slots) {
			s := &current.slots[c.slot]
			if c.slot++; s.flags&removed != 0 {
				continue
			}
			if _, found := c.known.find(s.id); !found {
				c.ref = current.get(c.slot - 1)
				return true
			}
		}
	}
	return false
}

func (l *lane) shares(c *chunk) bool {
	p := l.seek(c.lastID())
	return p.chunk < len(l.chunks) && l.chunks[p.chunk] == c
}

type cursorHeap []*cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[i].ref.ID < h[j].ref.ID }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Prepared returns the id of each prepared XA branch, by its stage.
func (v *View) Prepared() map[StageID]string {
	xids := map[StageID]string{}
	for id, st := range v.frozen.stages.All {
		if st.xid != "" {
			xids[id] = st.xid
		}
	}
	return xids
}

// Staged returns the messages that the commit of a stage would store, which have no ids yet, and those it would remove.
func (v *View) Staged(id StageID) (sends []Item, removals []Settlement) {
	var send Send
	st, _ := v.frozen.stages.Get(id)
	for rec := range st.records.all {
		r := wire.NewReader(rec.fields)
		switch rec.kind {
		case sendRecord:
			send.read(&r)
			for _, route := range send.Routes {
				sends = v.appendCopies(sends, Item{Ref: Ref{Blob: rec.blob, Deadline: send.Deadline}, Parts: rec.parts}, route.Targets)
			}
		case removeRecord:
			queue, removed := readMessage(&r)
			removals = append(removals, Settlement{queue, removed})
		default:
		}
	}
	return sends, removals
}

func (v *View) appendCopies(items []Item, item Item, targets []Target) []Item {
	for _, target := range targets {
		switch q := v.Queue(target.Queue); {
		case q == nil:
		case q.Role != Subscription:
			items = append(items, Item{item.Ref, item.Parts, []*Queue{q}})
		case !slices.Contains(item.Queues, q):
			item.Queues = append(item.Queues, q)
		}
	}
	if len(item.Queues) > 0 {
		items = append(items, item)
	}
	return items
}
