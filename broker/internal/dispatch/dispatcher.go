// Package dispatch decides which consumer gets which message of a queue, and what becomes of one that fails or expires.
package dispatch

import (
	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// turn bounds the messages that one holder of the lock looks at, so that no queue stalls other clients.
const turn = 4096

// Dispatcher serves the queues that were woken, and keeps their totals.
type Dispatcher struct {
	Hooks
	Counters Counters // of all queues
	Inflow   Inflow   // likewise
	Changed  changed.List[*Queue]

	term     *commit.Term
	settings *policy.Settings
	reader   *stored.Reader

	histories histories

	woken   deque.Deque[*Queue]  // may have something to dispatch
	waking  deque.Deque[*Demand] // may have room for more of the queues where they had to pass
	resume  commit.Alarm         // continues a Run that used up its turn
	turns   uint64
	decoded message.Message // scratch
}

// Hooks is what dispatch needs of the parts above it. They are set before there is a queue.
type Hooks struct {
	// DeadLetterQueue returns the queue of that name, and creates it if need be.
	DeadLetterQueue func(message.Destination) *Queue
	// DeadLetterSchedule does the same for the schedule of a destination.
	DeadLetterSchedule func(message.Destination) *Queue
	// Fire delivers the due messages of a schedule. It is called without the lock, because it has to read them.
	Fire func(schedule *Queue, due []fsm.Ref)
}

// Counters count what happened to messages in this term.
type Counters struct {
	Stored, Delivered, Removed, Expired, DeadLettered, Discarded uint64
	// Attached counts the consumers that a queue has had.
	Attached uint64
}

// New returns a term's Dispatcher.
func New(term *commit.Term, settings *policy.Settings, reader *stored.Reader) *Dispatcher {
	return &Dispatcher{term: term, settings: settings, reader: reader}
}

// Run hands out messages from the queues that were woken, for one turn.
func (d *Dispatcher) Run() {
	for steps := 0; d.woken.Len()+d.waking.Len() > 0 && !d.term.Ended(); {
		if steps >= turn {
			d.term.Schedule(&d.resume, 0, func() {}) // Releasing the lock calls Run.
			break
		}
		if d.woken.Len() == 0 {
			demand := d.waking.Pop()
			if demand.waking = false; demand.Consumer.HasRoom() {
				demand.Wake()
			}
			steps++
			continue
		}
		q := d.woken.Pop()
		for steps++; q.step(); steps++ {
			if steps%(turn/4) == 0 {
				d.woken.Push(q)
				q = nil
				break
			}
		}
		if q != nil {
			q.woken = false
		}
	}
}

// step deals with one message or attachment, and reports whether there may be more to do.
func (q *Queue) step() bool {
	if q.gate != 0 || q.suspensions > 0 || q.Paused || q.dropped || q.start != nil {
		return false
	}
	if q.owed.Len() > 0 {
		if a := *q.owed.Front(); a.parkedLanes == 0 || !a.canTake() || !a.serve() {
			q.owed.Pop().owed = false
		}
		return true
	}
	if len(q.active) == 0 {
		return false
	}
	a := q.nextInLine()
	if a != nil && !a.serve() {
		a.feed.deactivate()
	}
	return true
}

// serve deals with the best message that the consumer could have, and reports whether there was one.
func (a *Attachment) serve() bool {
	var ref fsm.Ref
	parked, ok := a.best(&ref)
	if !ok {
		return false
	}
	f, q, fresh := a.feed, a.feed.queue, false
	if q.addSuspicions(&ref); ref.Suspicions() > 0 && !a.Demand.Consumer.Admits(q, ref) {
		return true
	}
	if parked {
		a.unpark(&ref)
	} else {
		fresh = f.pass(ref.ID)
	}
	if q.setAside(&ref) {
		return true
	}
	may, gainsGroup := q.claimGroup(a, &ref)
	if !may {
		return true
	}
	var gate uint64
	if fresh {
		gate = f.markAhead(&ref, a.Demand.reach)
	} else {
		gate = q.Mark(&ref)
	}
	q.held.add(ref.ID)
	a.Demand.Consumer.Assign(q, ref, gate, gainsGroup)
	if a.inLine && *f.line.Front() == a {
		f.line.Pop().inLine = false
		a.wake()
	}
	return true
}

// best finds the consumer's next message: the first of the highest priority or, with ageing, the most overdue.
func (a *Attachment) best(best *fsm.Ref) (parked, ok bool) {
	ageing := a.feed.queue.Policy.Ageing.Milliseconds()
	for lanes := a.feed.worthALook() | a.parkedLanes; lanes != 0; lanes &^= 1 << highestLane(lanes) {
		var ref fsm.Ref
		switch fromParked, result := a.first(highestLane(lanes), &ref); {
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

// first finds the consumer's oldest message of one priority.
func (a *Attachment) first(priority int, ref *fsm.Ref) (parked bool, result finding) {
	if a.feed.worthALook()&(1<<priority) != 0 {
		result = a.feed.peek(priority, ref)
	}
	if result != unknown && a.parkedLanes&(1<<priority) != 0 {
		if waiting, ok := a.firstParked(priority); ok && (result == nothing || waiting.ID <= ref.ID) {
			*ref = waiting
			return true, found
		}
	}
	return false, result
}

// setAside takes care of a message that has expired or is not yet to be redelivered.
func (q *Queue) setAside(ref *fsm.Ref) bool {
	if ref.Deadline == 0 && ref.NotBefore == 0 {
		return false
	}
	switch now := q.term.Now(); {
	case ref.Deadline != 0 && ref.Deadline <= now:
		// Pausing keeps a backlog that has expired from filling the log ahead of other clients.
		if q.Expire(ref, 0); q.Counters.Expired%duePage == 0 {
			q.PauseUntil(q.term.Last())
		}
	case ref.NotBefore > now:
		q.delay(ref)
	default:
		return false
	}
	return true
}
