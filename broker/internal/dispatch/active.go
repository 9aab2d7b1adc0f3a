package dispatch

import "container/heap"

// rank orders consumers by priority, and then in rotation.
type rank struct {
	priority int
	turn     uint64 // when it joined the line
}

func (r rank) before(other rank) bool {
	if r.priority != other.priority {
		return r.priority > other.priority
	}
	return r.turn < other.turn
}

// activeFeeds is a heap of the feeds that may have both a message and a consumer for it, by the rank of that consumer.
// A feed may stand too high, and is put right when it comes to the top.
type activeFeeds []*feed

func (h activeFeeds) Len() int           { return len(h) }
func (h activeFeeds) Less(i, j int) bool { return h[i].rank.before(h[j].rank) }

func (h activeFeeds) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *activeFeeds) Push(x any) {
	f := x.(*feed)
	f.active, f.place, *h = true, len(*h), append(*h, f)
}

func (h *activeFeeds) Pop() any {
	last := len(*h) - 1
	f := (*h)[last]
	f.active, (*h)[last], *h = false, nil, (*h)[:last]
	return f
}

// activate has the feed tried at the next dispatch.
func (f *feed) activate() {
	if f.line.Len() == 0 {
		return
	}
	if first := (*f.line.Front()).rank; !f.active {
		f.rank = first
		heap.Push(&f.queue.active, f)
	} else if first.before(f.rank) {
		f.rank = first
		heap.Fix(&f.queue.active, f.place)
	}
	f.queue.wake()
}

func (f *feed) deactivate() {
	if f.active {
		heap.Remove(&f.queue.active, f.place)
	}
}

// nextInLine returns whose turn it is among all feeds, or nil after putting one of them in its place.
func (q *Queue) nextInLine() *Attachment {
	f := q.active[0]
	for f.line.Len() > 0 && !(*f.line.Front()).canTake() {
		f.line.Pop().inLine = false
	}
	if f.line.Len() == 0 {
		f.deactivate()
		return nil
	}
	a := *f.line.Front()
	if f.rank = a.rank; len(q.active) > 1 {
		if heap.Fix(&q.active, 0); q.active[0] != f {
			return nil
		}
	}
	return a
}
