package fsm

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm/message"
)

// keptTopics is how many of the last used topics always keep their duplicate ids.
// A queue's go with the queue, but a topic is only a name, and there may be no end of those.
const keptTopics = 20_000

// DuplicateID is a hash of a message's _AMQ_DUPL_ID. Zero means none.
type DuplicateID [16]byte

// duplicateIDs is the last ids of each destination that has any.
type duplicateIDs struct {
	lists  map[message.Destination]*recentIDs
	topics int    // among the destinations
	uses   uint64 // orders the lists, and only that order is replicated
}

type recentIDs struct {
	order   []DuplicateID // only ever cut at the front and appended to, so a View can share it
	known   map[DuplicateID]struct{}
	lastUse uint64
}

func (x *duplicateIDs) has(d message.Destination, id DuplicateID) (known bool) {
	if recent := x.lists[d]; recent != nil {
		_, known = recent.known[id]
	}
	return known
}

// add remembers id, and no more than limit in all for its destination.
func (x *duplicateIDs) add(d message.Destination, id DuplicateID, limit int) {
	if limit == 0 {
		x.forget(d)
		return
	}
	recent := x.lists[d]
	if recent == nil {
		recent = &recentIDs{known: map[DuplicateID]struct{}{}}
		if x.lists[d.Clone()] = recent; d.Kind == message.Topic {
			x.topics++
		}
	}
	x.uses++
	recent.order, recent.known[id], recent.lastUse = append(recent.order, id), struct{}{}, x.uses
	for len(recent.order) > limit {
		delete(recent.known, recent.order[0])
		recent.order = recent.order[1:]
	}
	if x.topics > 2*keptTopics {
		x.forgetOldestTopics()
	}
}

func (x *duplicateIDs) forget(d message.Destination) {
	if x.lists[d] != nil && d.Kind == message.Topic {
		x.topics--
	}
	delete(x.lists, d)
}

func (x *duplicateIDs) forgetOldestTopics() {
	for _, d := range x.byLastUse() {
		if d.Kind == message.Topic && x.topics > keptTopics {
			x.forget(d)
		}
	}
}

// byLastUse returns the destinations, with the one that was used last at the end.
func (x *duplicateIDs) byLastUse() []message.Destination {
	byUse := make(map[uint64]message.Destination, len(x.lists))
	for d, recent := range x.lists {
		byUse[recent.lastUse] = d
	}
	destinations := make([]message.Destination, 0, len(byUse))
	for _, use := range slices.Sorted(maps.Keys(byUse)) {
		destinations = append(destinations, byUse[use])
	}
	return destinations
}
