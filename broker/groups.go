package broker

import (
	"hash/fnv"
	"maps"

	"github.com/ferrymq/ferry/fsm"
)

// rememberedGroups is how many groups stick to their consumers even when they have no message under way.
const rememberedGroups = 65536

// groupOf hashes a group's name. Two groups that collide share a consumer, which keeps the order of both.
func groupOf(name string) uint32 {
	if name == "" {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	return max(hash.Sum32(), 1)
}

// ownership ties a group to a taker.
type ownership struct {
	taker             *taker
	parked, unsettled int32
}

type groups struct {
	owners  map[uint32]ownership
	sweepAt int
	// passedOver is set once a feed has skipped a message for an owner with another selector.
	passedOver bool
}

// claimGroup reports whether t may have a message, and whether that gives it the message's group.
// If it may not, the message is left to its group's owner.
func (q *queue) claimGroup(t *taker, ref *fsm.Ref) (may, gains bool) {
	if ref.Group == 0 {
		return true, false
	}
	g := &q.groups
	o, owned := g.owners[ref.Group]
	switch {
	case !owned:
		q.makeRoomForGroup()
		o = ownership{taker: t}
	case o.taker.feed != t.feed:
		g.passedOver = true
		return false, false
	case o.taker != t:
		if o.taker.park(ref.ID) {
			o.parked++
		}
		g.owners[ref.Group] = o
		return false, false
	}
	o.unsettled++
	if g.owners[ref.Group] = o; ref.Is(fsm.EndsGroup) && o.parked == 0 {
		delete(g.owners, ref.Group)
		q.revisitPassedOver()
	}
	return true, !owned
}

func (q *queue) makeRoomForGroup() {
	g := &q.groups
	if g.owners == nil {
		g.owners = map[uint32]ownership{}
	}
	if len(g.owners) >= max(g.sweepAt, rememberedGroups) {
		maps.DeleteFunc(g.owners, func(_ uint32, o ownership) bool { return o.parked <= 0 && o.unsettled <= 0 })
		g.sweepAt = 2 * len(g.owners)
		q.revisitPassedOver()
	}
}

// settled notes that a consumer is done with a message of a group.
func (g *groups) settled(group uint32, c *Consumer) {
	if o, ok := g.owners[group]; ok && o.taker.consumer == c && o.unsettled > 0 {
		o.unsettled--
		g.owners[group] = o
	}
}

// releaseGroups lets others have the taker's groups.
func (q *queue) releaseGroups(t *taker) {
	before := len(q.groups.owners)
	maps.DeleteFunc(q.groups.owners, func(_ uint32, o ownership) bool { return o.taker == t })
	if t.parkedLanes != 0 {
		t.feed.rewind()
	}
	t.parked, t.parkedLanes = nil, 0
	if len(q.groups.owners) < before {
		q.revisitPassedOver()
	}
}

func (q *queue) revisitPassedOver() {
	if q.groups.passedOver {
		q.groups.passedOver = false
		for _, f := range q.feeds {
			f.rewind()
		}
	}
}

func (t *taker) park(id fsm.MessageID) (added bool) {
	if t.parked == nil {
		t.parked = new([priorities]idList)
	}
	added = t.parked[id.Priority()].add(id)
	t.parkedLanes |= 1 << id.Priority()
	t.wake()
	return added
}

func (t *taker) firstParked(priority int) (fsm.Ref, bool) {
	q := t.feed.queue
	for list := &t.parked[priority]; list.Len() > 0; list.Pop() {
		if ref, ok := q.messages().Find(*list.Front()); ok && !q.held.has(ref.ID) {
			return ref, true
		}
	}
	t.parkedLanes &^= 1 << priority
	return fsm.Ref{}, false
}

func (t *taker) unpark(ref *fsm.Ref) {
	t.parked[ref.ID.Priority()].Pop()
	owners := t.feed.queue.groups.owners
	if o, ok := owners[ref.Group]; ok && o.taker == t {
		o.parked--
		owners[ref.Group] = o
	}
}
