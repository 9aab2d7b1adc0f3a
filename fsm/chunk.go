package fsm

import (
	"math"
	"math/bits"
	"slices"
	"unique"
)

const chunkCapacity = 1024

// slot is all that a plain message costs: 24 bytes, and no pointer for the collector to follow.
type slot struct {
	id         MessageID
	at         Address
	size       uint32
	deliveries uint16
	flags      Flags
}

// column holds a field that most messages lack. It is as short as its last non-zero value allows.
type column[T comparable] []T

func (c column[T]) get(i int) (value T) {
	if i < len(c) {
		return c[i]
	}
	return value
}

func (c *column[T]) set(i, capacity int, value T) {
	var zero T
	switch {
	case i < len(*c):
	case value == zero:
		return
	case i < cap(*c):
		*c = (*c)[:i+1]
	default:
		*c = append(make(column[T], 0, capacity), *c...)[:i+1]
	}
	(*c)[i] = value
}

// chunk is a run of a lane's messages in id order. A removal leaves a hole until the chunk is sparse.
type chunk struct {
	slots      []slot
	groups     column[uint32]
	repeats    column[uint32]
	deadlines  column[int64]
	notBefores column[int64]
	deaths     column[unique.Handle[Death]]

	live int
	// epoch is that of the last write. A View taken since then shares the chunk.
	epoch uint64

	// These two let scans skip the chunk. They may be stale towards more work, and no View reads them.
	earliest int64
	hasMarks bool
}

const never = math.MaxInt64

func newChunk(capacity int, epoch uint64) *chunk {
	return &chunk{slots: make([]slot, 0, capacity), epoch: epoch, earliest: never}
}

func (c *chunk) lastID() MessageID { return c.slots[len(c.slots)-1].id }

// search returns the position of the first slot whose id is not below id.
// It has no branch to mispredict.
func (c *chunk) search(id MessageID) int {
	low := 0
	for size := len(c.slots); size > 0; {
		half := size / 2
		_, below := bits.Sub64(uint64(c.slots[low+half].id), uint64(id), 0)
		low, size = low+(size-half)&-int(below), half
	}
	return low
}

func (c *chunk) get(i int) Ref {
	s := &c.slots[i]
	return Ref{
		ID: s.id, Blob: Blob{s.at, s.size}, Flags: s.flags, Deliveries: s.deliveries,
		Group: c.groups.get(i), Repeats: c.repeats.get(i),
		Deadline: c.deadlines.get(i), NotBefore: c.notBefores.get(i), death: c.deaths.get(i),
	}
}

func (c *chunk) set(i int, r *Ref) {
	c.slots[i] = slot{r.ID, r.Blob.At, r.Blob.Size, r.Deliveries, r.Flags}
	capacity := cap(c.slots)
	c.groups.set(i, capacity, r.Group)
	c.repeats.set(i, capacity, r.Repeats)
	c.deadlines.set(i, capacity, r.Deadline)
	c.notBefores.set(i, capacity, r.NotBefore)
	c.deaths.set(i, capacity, r.death)
	if r.Deadline != 0 {
		c.earliest = min(c.earliest, r.Deadline)
	}
	c.hasMarks = c.hasMarks || r.Is(Marked)
}

func (c *chunk) add(r *Ref) {
	if len(c.slots) == cap(c.slots) {
		c.slots = append(make([]slot, 0, min(2*len(c.slots)+1, chunkCapacity)), c.slots...)
	}
	c.slots = c.slots[:len(c.slots)+1]
	c.set(len(c.slots)-1, r)
	c.live++
}

func (c *chunk) clone() *chunk {
	copied := *c
	copied.slots = append(make([]slot, 0, cap(c.slots)), c.slots...)
	copied.groups, copied.repeats = slices.Clone(c.groups), slices.Clone(c.repeats)
	copied.deadlines, copied.notBefores = slices.Clone(c.deadlines), slices.Clone(c.notBefores)
	copied.deaths = slices.Clone(c.deaths)
	return &copied
}

func (c *chunk) sparse() bool { return len(c.slots) >= 16 && c.live <= len(c.slots)/4 }

// pack returns one chunk without holes that holds the messages of the given ones.
func pack(chunks []*chunk, epoch uint64) *chunk {
	live := 0
	for _, c := range chunks {
		live += c.live
	}
	packed := newChunk(live, epoch)
	for _, c := range chunks {
		for i := range c.slots {
			if c.slots[i].flags&removed == 0 {
				ref := c.get(i)
				packed.add(&ref)
			}
		}
	}
	return packed
}
