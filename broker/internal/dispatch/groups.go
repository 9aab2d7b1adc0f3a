package dispatch

import (
	"maps"

	"github.com/ferrymq/ferry/fsm"
)

// rememberedGroups is how many groups stick to their consumers even when they have no message under way.
const rememberedGroups = 65536

// comparedForGroup bounds the consumers among which a new group looks for the least loaded.
const comparedForGroup = 256

// ownership ties a group to a consumer.
type ownership struct {
	owner             *Attachment
	parked, unsettled int32
	begun             bool // the owner has had a message of the group, and not yet its last
}

type groups struct {
	owners  map[uint32]ownership
	sweepAt int
	// passedOver is set once a feed has skipped a message for an owner with another selector.
	passedOver bool
}

// claimGroup reports whether the consumer may have a message, and whether that gives it the message's group.
// If it may not, the message is left to its group's owner.
func (q *Queue) claimGroup(a *Attachment, ref *fsm.Ref) (may, gains bool) {
	if ref.Group == 0 {
		return true, false
	}
	g := &q.groups
	o, owned := g.owners[ref.Group]
	if !owned {
		q.makeRoomForGroup()
		o.owner = a.leastLoaded()
		o.owner.groups++
		o.owner.hasGroups = true
	}
	switch {
	case o.owner.feed != a.feed:
		g.passedOver = true
		return false, false
	case o.owner != a:
		if o.owner.park(ref.ID) {
			o.parked++
		}
		g.owners[ref.Group] = o
		return false, false
	}
	o.unsettled++
	gains, o.begun = !o.begun, !ref.Is(fsm.EndsGroup)
	if g.owners[ref.Group] = o; !o.begun && o.parked == 0 {
		a.groups--
		delete(g.owners, ref.Group)
		q.revisitPassedOver()
	}
	return true, gains
}

// leastLoaded returns who has the fewest groups, of a consumer whose turn it is and its equals in line that have room.
func (a *Attachment) leastLoaded() *Attachment {
	least, line := a, a.feed.line.Items()
	for _, other := range line[:min(len(line), comparedForGroup)] {
		if least.groups == 0 || other.Demand.Priority < a.Demand.Priority {
			break
		}
		if other.groups < least.groups && other.canTake() {
			least = other
		}
	}
	return least
}

func (q *Queue) makeRoomForGroup() {
	g := &q.groups
	if g.owners == nil {
		g.owners = map[uint32]ownership{}
	}
	if len(g.owners) >= max(g.sweepAt, rememberedGroups) {
		maps.DeleteFunc(g.owners, func(_ uint32, o ownership) bool {
			idle := o.parked <= 0 && o.unsettled <= 0
			if idle {
				o.owner.groups--
			}
			return idle
		})
		g.sweepAt = 2 * len(g.owners)
		q.revisitPassedOver()
	}
}

// SettledInGroup notes that a consumer is done with a message of a group.
func (q *Queue) SettledInGroup(group uint32, d *Demand) {
	if o, ok := q.groups.owners[group]; ok && o.owner.Demand == d && o.unsettled > 0 {
		o.unsettled--
		q.groups.owners[group] = o
	}
}

// GroupOwner returns the place of the consumer that has a group, or nil.
func (q *Queue) GroupOwner(group uint32) *Attachment { return q.groups.owners[group].owner }

// releaseGroups lets others have the consumer's groups.
func (q *Queue) releaseGroups(a *Attachment) {
	if !a.hasGroups {
		return
	}
	before := len(q.groups.owners)
	maps.DeleteFunc(q.groups.owners, func(_ uint32, o ownership) bool { return o.owner == a })
	if a.parkedLanes != 0 {
		a.feed.rewind()
	}
	a.parked, a.parkedLanes, a.hasGroups, a.groups = nil, 0, false, 0
	if len(q.groups.owners) < before {
		q.revisitPassedOver()
	}
}

func (q *Queue) revisitPassedOver() {
	if q.groups.passedOver {
		q.groups.passedOver = false
		for _, f := range q.feeds {
			f.rewind()
		}
		for _, x := range q.indexes {
			for _, f := range x.feeds {
				f.rewind()
			}
		}
	}
}

func (a *Attachment) park(id fsm.MessageID) (added bool) {
	if a.parked == nil {
		a.parked, a.feed.hasParked = new([priorities]idList), true
	}
	added = a.parked[id.Priority()].add(id)
	a.parkedLanes |= 1 << id.Priority()
	a.wake()
	return added
}

func (a *Attachment) firstParked(priority int) (fsm.Ref, bool) {
	q := a.feed.queue
	for list := &a.parked[priority]; list.Len() > 0; list.Pop() {
		if ref, ok := q.Messages().Find(*list.Front()); ok && !q.held.has(ref.ID) {
			return ref, true
		}
	}
	a.parkedLanes &^= 1 << priority
	return fsm.Ref{}, false
}

func (a *Attachment) unpark(ref *fsm.Ref) {
	a.parked[ref.ID.Priority()].Pop()
	owners := a.feed.queue.groups.owners
	if o, ok := owners[ref.Group]; ok && o.owner == a {
		o.parked--
		owners[ref.Group] = o
	}
}
