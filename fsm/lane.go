package fsm

import (
	"slices"
	"sync"
	"sync/atomic"
)

// sharing tells a writer which queues, stages and chunks a View may still be reading.
type sharing struct {
	epoch uint64
	views atomic.Int32 // how many are open

	mu   sync.Mutex // comes before that of a View
	open []*View
}

// lane holds a queue's messages of one priority, in stored order. No chunk in it is empty.
type lane struct {
	chunks []*chunk
	count  int
	// removedAt is where the last removal was. The next is mostly just behind it.
	removedAt position
}

// position is a slot of a lane. It is good until the lane next changes.
type position struct{ chunk, slot int }

// seek returns the first slot, live or not, whose id is not below id.
func (l *lane) seek(id MessageID) position {
	low, high := 0, len(l.chunks)
	for low < high {
		if middle := int(uint(low+high) >> 1); l.chunks[middle].lastID() < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(l.chunks) {
		return position{chunk: low}
	}
	return position{low, l.chunks[low].search(id)}
}

// seekNear is seek, and quicker if the slot is a few behind near, which may be anything.
func (l *lane) seekNear(id MessageID, near position) position {
	const reach = 16
	if near.chunk < len(l.chunks) {
		if slots := l.chunks[near.chunk].slots; near.slot < len(slots) && slots[near.slot].id <= id {
			for end := min(near.slot+reach, len(slots)); near.slot < end; near.slot++ {
				if slots[near.slot].id >= id {
					return near
				}
			}
		}
	}
	return l.seek(id)
}

// skipHoles returns the first live slot at or after p.
func (l *lane) skipHoles(p position) (position, bool) {
	for ; p.chunk < len(l.chunks); p = (position{chunk: p.chunk + 1}) {
		for slots := l.chunks[p.chunk].slots; p.slot < len(slots); p.slot++ {
			if slots[p.slot].flags&removed == 0 {
				return p, true
			}
		}
	}
	return p, false
}

func (l *lane) find(id MessageID) (position, bool) {
	p := l.seekNear(id, l.removedAt)
	if p.chunk == len(l.chunks) {
		return p, false
	}
	s := &l.chunks[p.chunk].slots[p.slot]
	return p, s.id == id && s.flags&removed == 0
}

func (l *lane) get(p position) Ref { return l.chunks[p.chunk].get(p.slot) }

// appendable returns chunk i, copying it first if a View may share it.
func (l *lane) appendable(i int, share *sharing) *chunk {
	if l.chunks[i].epoch != share.epoch {
		if share.views.Load() > 0 {
			l.chunks[i] = l.chunks[i].clone()
		}
		l.chunks[i].epoch = share.epoch
	}
	return l.chunks[i]
}

// writable is appendable for changing the slots that are there.
func (l *lane) writable(i int, share *sharing) *chunk {
	c := l.appendable(i, share)
	if c.borrowed {
		c.ownSlots(len(c.slots))
	}
	return c
}

// borrow makes the next add use common, if that has to start a chunk.
func (l *lane) borrow(common *commonSlots, share *sharing) {
	if n := len(l.chunks); n == 0 || l.chunks[n-1].full() {
		l.chunks = append(l.chunks, common.newChunk(share.epoch))
	}
}

func (l *lane) add(r *Ref, share *sharing) {
	switch n := len(l.chunks); {
	case n > 0 && !l.chunks[n-1].full():
	case n == 0 || l.chunks[n-1].borrowed:
		l.chunks = append(l.chunks, newChunk(1, share.epoch))
	default:
		l.chunks = append(l.chunks, newChunk(chunkCapacity, share.epoch))
	}
	l.appendable(len(l.chunks)-1, share).add(r)
	l.count++
}

func (l *lane) remove(p position, share *sharing) {
	l.count--
	l.removedAt = p
	if l.chunks[p.chunk].live == 1 {
		l.dropChunk(p.chunk)
		return
	}
	c := l.writable(p.chunk, share)
	c.slots[p.slot].flags = removed
	c.live--
	if !c.sparse() {
		return
	}
	// Stragglers gather in the chunk before, so that they do not cost a chunk each.
	first := p.chunk
	if first > 0 && l.chunks[first-1].live+c.live <= chunkCapacity/16 {
		first--
	}
	l.chunks = slices.Replace(l.chunks, first, p.chunk+1, pack(l.chunks[first:p.chunk+1], share.epoch))
}

func (l *lane) dropChunk(i int) {
	switch {
	case len(l.chunks) == 1:
		l.chunks = nil
	case i == 0:
		l.chunks[0] = nil
		l.chunks = l.chunks[1:]
	default:
		l.chunks = slices.Delete(l.chunks, i, i+1)
	}
}

func (l *lane) mark(first, last MessageID, share *sharing) {
	for p, ok := l.skipHoles(l.seek(first)); ok && l.chunks[p.chunk].slots[p.slot].id <= last; {
		c := l.writable(p.chunk, share)
		c.slots[p.slot].flags |= Marked
		c.hasMarks = true
		p, ok = l.skipHoles(position{p.chunk, p.slot + 1})
	}
}

// suspectMarked turns the last leader's marks into the knowledge that it may have delivered those messages.
func (l *lane) suspectMarked(share *sharing) {
	for i := range l.chunks {
		if !l.chunks[i].hasMarks {
			continue
		}
		c := l.writable(i, share)
		for j := range c.slots {
			if s := &c.slots[j]; s.flags&Marked != 0 {
				s.flags = s.flags&^Marked | Suspect
			}
		}
		c.hasMarks = false
	}
}

func (l *lane) hasMarks() bool {
	return slices.ContainsFunc(l.chunks, func(c *chunk) bool { return c.hasMarks })
}

func (l *lane) reaches(id MessageID) bool {
	return len(l.chunks) > 0 && l.chunks[len(l.chunks)-1].lastID() >= id
}
