package fsm

import (
	"github.com/ferrymq/ferry/fsm/internal/ordered"
	"github.com/ferrymq/ferry/fsm/message"
)

// keptTopics is how many of the last used topics always keep their duplicate ids.
// A queue's go with the queue, but a topic is only a name, and there may be no end of those.
const keptTopics = 20_000

// DuplicateID is a hash of a message's _AMQ_DUPL_ID. Zero means none.
type DuplicateID [16]byte

// duplicateIDs is the last ids of each destination that has any.
type duplicateIDs struct {
	lists map[message.Destination]*recentIDs
	// byLastUse has the same lists, and is all that a View gets. Only the order of its keys is replicated.
	byLastUse ordered.Map[uint64, idList]
	topics    int // among the destinations
	count     int // of all ids
	uses      uint64
}

type idList struct {
	destination message.Destination
	order       []DuplicateID // only ever cut at the front and appended to, so a View can share it
}

type recentIDs struct {
	idList
	known   map[DuplicateID]struct{}
	lastUse uint64
}

func newDuplicateIDs() duplicateIDs {
	return duplicateIDs{lists: map[message.Destination]*recentIDs{}, byLastUse: ordered.New[uint64, idList]()}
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
		recent = &recentIDs{idList: idList{destination: d.Clone()}, known: map[DuplicateID]struct{}{}}
		if x.lists[recent.destination] = recent; d.Kind == message.Topic {
			x.topics++
		}
	}
	recent.order, recent.known[id] = append(recent.order, id), struct{}{}
	for x.count++; len(recent.order) > limit; x.count-- {
		delete(recent.known, recent.order[0])
		recent.order = recent.order[1:]
	}
	if recent.lastUse == 0 || recent.lastUse != x.uses {
		x.byLastUse.Delete(recent.lastUse)
		x.uses++
		recent.lastUse = x.uses
	}
	if x.byLastUse.Set(recent.lastUse, recent.idList); x.topics > 2*keptTopics {
		x.forgetOldestTopics()
	}
}

func (x *duplicateIDs) forget(d message.Destination) {
	recent := x.lists[d]
	if recent == nil {
		return
	}
	if d.Kind == message.Topic {
		x.topics--
	}
	x.count -= len(recent.order)
	x.byLastUse.Delete(recent.lastUse)
	delete(x.lists, d)
}

func (x *duplicateIDs) forgetOldestTopics() {
	for _, list := range x.byLastUse.Clone().All {
		if x.topics <= keptTopics {
			return
		}
		if list.destination.Kind == message.Topic {
			x.forget(list.destination)
		}
	}
}
