package broker

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// dispatchTurn bounds the messages that one holder of the lock looks at, so that no queue stalls other clients.
const dispatchTurn = 4096

// dispatch hands out messages from the queues that were woken.
func (b *Broker) dispatch() {
	for steps := 0; b.dirty.Len() > 0 && !b.ended; {
		if steps >= dispatchTurn {
			b.schedule(&b.resume, 0, func() {}) // releasing the lock is enough
			break
		}
		q := b.dirty.Pop()
		for steps++; q.step(); steps++ {
			if steps%(dispatchTurn/4) == 0 {
				b.dirty.Push(q)
				q = nil
				break
			}
		}
		if q != nil {
			q.dirty = false
		}
	}
	if len(b.drainers) > 0 {
		b.finishDrains()
	}
}

// step deals with one message or taker, and reports whether there may be more to do.
func (q *queue) step() bool {
	if q.gate != 0 || q.Paused || q.dropped {
		return false
	}
	if q.owed.Len() > 0 {
		if t := *q.owed.Front(); t.parkedLanes == 0 || !t.canTake() || !t.serve() {
			q.owed.Pop().owed = false
		}
		return true
	}
	if len(q.active) == 0 {
		return false
	}
	t := q.nextTaker()
	if t != nil && !t.serve() {
		q.deactivate(t.feed)
	}
	return true
}

// nextTaker returns whose turn it is among all feeds, or nil after deactivating a feed without takers.
func (q *queue) nextTaker() (next *taker) {
	for _, f := range q.active {
		for f.hungry.Len() > 0 && !(*f.hungry.Front()).canTake() {
			f.hungry.Pop().hungry = false
		}
		if f.hungry.Len() == 0 {
			q.deactivate(f)
			return nil
		}
		if t := *f.hungry.Front(); next == nil || t.before(next) {
			next = t
		}
	}
	return next
}

func (q *queue) deactivate(f *feed) {
	f.active = false
	q.active = slices.DeleteFunc(q.active, func(other *feed) bool { return other == f })
}

// serve deals with the best message that the taker could have, and reports whether there was one.
func (t *taker) serve() bool {
	var ref fsm.Ref
	parked, ok := t.best(&ref)
	if !ok {
		return false
	}
	f, q, fresh := t.feed, t.feed.queue, false
	if parked {
		t.unpark(&ref)
	} else {
		fresh = f.pass(ref.ID)
	}
	if q.setAside(&ref) {
		return true
	}
	may, gainsGroup := q.claimGroup(t, &ref)
	if !may {
		return true
	}
	var gate uint64
	if fresh {
		gate = f.markAhead(&ref, t.consumer.reach)
	} else {
		gate = q.markAlone(&ref)
	}
	q.held.add(ref.ID)
	t.consumer.assign(parcel{queue: q, ref: ref, parts: q.broker.state.Parts(&ref), firstOfGroup: gainsGroup}, gate)
	if t.hungry && *f.hungry.Front() == t {
		f.hungry.Pop().hungry = false
		t.wake()
	}
	return true
}

// best finds the taker's next message: the first of the highest priority or, with ageing, the most overdue.
func (t *taker) best(best *fsm.Ref) (parked, ok bool) {
	ageing := t.feed.queue.policy.Ageing.Milliseconds()
	for lanes := t.feed.hopeful | t.parkedLanes; lanes != 0; lanes &^= 1 << highestLane(lanes) {
		var ref fsm.Ref
		switch fromParked, result := t.first(highestLane(lanes), &ref); {
		case result == unknown:
			return false, false
		case result == nothing:
		case ageing <= 0:
			*best = ref
			return fromParked, true
		case !ok || agedRank(ref.ID, ageing) > agedRank(best.ID, ageing):
			*best, parked, ok = ref, fromParked, true
		}
	}
	return parked, ok
}

// agedRank counts a step of priority as so many milliseconds of waiting.
func agedRank(id fsm.MessageID, ageing int64) int64 { return int64(id.Priority())*ageing - id.Time() }

// first finds the taker's oldest message of one priority.
func (t *taker) first(priority int, ref *fsm.Ref) (parked bool, result finding) {
	if t.feed.hopeful&(1<<priority) != 0 {
		result = t.feed.peek(priority, ref)
	}
	if result != unknown && t.parkedLanes&(1<<priority) != 0 {
		if waiting, ok := t.firstParked(priority); ok && (result == nothing || waiting.ID <= ref.ID) {
			*ref = waiting
			return true, found
		}
	}
	return false, result
}

// setAside takes care of a message that has expired or is not yet to be redelivered.
func (q *queue) setAside(ref *fsm.Ref) bool {
	if ref.Deadline == 0 && ref.NotBefore == 0 {
		return false
	}
	switch now := nowMillis(); {
	case ref.Deadline != 0 && ref.Deadline <= now:
		// Pausing keeps a backlog that has expired from filling the log ahead of other clients.
		if q.expire(ref, 0); q.counters.expired%duePage == 0 {
			q.pauseUntil(q.broker.lastBatch)
		}
	case ref.NotBefore > now:
		q.delay(ref)
	default:
		return false
	}
	return true
}
