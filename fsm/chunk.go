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
	slots []slot
	live  int
	// epoch is that of the last write. A View taken since then shares the chunk.
	epoch uint64
	// borrowed means that other chunks may have the same memory for their slots, each with its own length.
	borrowed bool

	// These two let scans skip the chunk. They may be stale towards more work, and no View reads them.
	hasMarks bool
	earliest int64

	// columns is nil until a message needs one. That keeps the chunks of many subscriptions on few pages of memory.
	columns *columns
}

type columns struct {
	groups     column[uint32]
	repeats    column[uint32]
	deadlines  column[int64]
	notBefores column[int64]
	deaths     column[unique.Handle[Death]]
	reasons    column[Blob]
}

const never = math.MaxInt64

func newChunk(capacity int, epoch uint64) *chunk {
	return &chunk{slots: make([]slot, 0, capacity), epoch: epoch, earliest: never}
}

const (
	// wideSend is from how many targets on a send is worth sharing slots for.
	wideSend       = 32
	commonCapacity = 256
)

// commonSlots lends one array to the chunks that one send starts. Subscriptions that go on to get the same messages,
// as those of absent subscribers do, then hold them in memory once.
type commonSlots struct{ slots []slot }

func (s *commonSlots) newChunk(epoch uint64) *chunk {
	if s.slots == nil {
		s.slots = make([]slot, 0, commonCapacity)
	}
	return &chunk{slots: s.slots, borrowed: true, epoch: epoch, earliest: never}
}

func (c *chunk) full() bool {
	return len(c.slots) == chunkCapacity || c.borrowed && len(c.slots) == commonCapacity
}

func (c *chunk) ownSlots(capacity int) {
	c.slots, c.borrowed = append(make([]slot, 0, capacity), c.slots...), false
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
	ref := Ref{ID: s.id, Blob: Blob{s.at, s.size}, Flags: s.flags, Deliveries: s.deliveries}
	if c := c.columns; c != nil {
		ref.Group, ref.Repeats, ref.Deadline, ref.NotBefore = c.groups.get(i), c.repeats.get(i), c.deadlines.get(i), c.notBefores.get(i)
		reason := c.reasons.get(i)
		ref.death, ref.reasonAt, ref.reasonSize = c.deaths.get(i), reason.At, reason.Size
	}
	return ref
}

func (r *Ref) slot() slot { return slot{r.ID, r.Blob.At, r.Blob.Size, r.Deliveries, r.Flags} }

func (c *chunk) set(i int, r *Ref) {
	c.slots[i] = r.slot()
	c.setRest(i, r)
}

// setRest stores what a slot has no room for.
func (c *chunk) setRest(i int, r *Ref) {
	c.hasMarks = c.hasMarks || r.Is(Marked)
	if c.columns == nil && r.Group|r.Repeats|r.reasonSize == 0 && r.Deadline|r.NotBefore == 0 && !r.isDead() {
		return
	}
	if c.columns == nil {
		c.columns = new(columns)
	}
	capacity := cap(c.slots)
	if c.borrowed {
		capacity = min(2*i+1, capacity)
	}
	c.columns.set(i, capacity, r)
	if r.Deadline != 0 {
		c.earliest = min(c.earliest, r.Deadline)
	}
}

func (c *columns) set(i, capacity int, r *Ref) {
	c.groups.set(i, capacity, r.Group)
	c.repeats.set(i, capacity, r.Repeats)
	c.deadlines.set(i, capacity, r.Deadline)
	c.notBefores.set(i, capacity, r.NotBefore)
	c.deaths.set(i, capacity, r.death)
	c.reasons.set(i, capacity, Blob{r.reasonAt, r.reasonSize})
}

func (c *chunk) deadlines() []int64 {
	if c.columns == nil {
		return nil
	}
	return c.columns.deadlines
}

func (c *chunk) add(r *Ref) {
	i, next := len(c.slots), r.slot()
	if i == cap(c.slots) || c.borrowed && c.slots[:i+1][i] != next && c.slots[:i+1][i] != (slot{}) {
		c.ownSlots(min(2*i+1, chunkCapacity))
	}
	// A slot that another chunk has filled is not written again, since a View may be reading it.
	if c.slots = c.slots[:i+1]; !c.borrowed || c.slots[i] != next {
		c.slots[i] = next
	}
	c.setRest(i, r)
	c.live++
}

func (c *chunk) clone() *chunk {
	copied := *c
	if !c.borrowed {
		copied.ownSlots(cap(c.slots))
	}
	if c := c.columns; c != nil {
		copied.columns = &columns{
			slices.Clone(c.groups), slices.Clone(c.repeats), slices.Clone(c.deadlines),
			slices.Clone(c.notBefores), slices.Clone(c.deaths), slices.Clone(c.reasons),
		}
	}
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
