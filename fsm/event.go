package fsm

import "github.com/ferrymq/ferry/fsm/message"

// EventKind says what an Event tells of. The values are stored.
type EventKind uint8

// The kinds of Event. Applying a record makes the first five, and the rest come from a Notice.
const (
	HistoryBegan EventKind = iota + 1
	Arrived
	Failed // a delivery, and the message stays
	Left
	Duplicate // a resend, which was not stored
	Rewound
	Erased
	Audited
)

// Why says why a message left its queue. The values are stored.
type Why uint8

// The reasons for leaving.
const (
	Unexplained Why = iota
	Acknowledged
	Expired
	DeadLettered
	Discarded // instead of being dead-lettered
	Deleted   // by an operator
	Moved
	QueueRemoved
	FellDue
	Forwarded // by a bridge
)

// Cause is what only the leader knows of a change: who made it, and why.
type Cause struct {
	Why        Why
	By, Detail string
}

// Place is a queue that has a history. It is never changed in place.
type Place struct {
	// Name is how operators know it.
	Name string
	// Keep is for how many milliseconds events are kept, and Since is when that began.
	Keep, Since int64
}

// Event is something that happened to a message in a Place. Every node sees the same events, and they change no state.
type Event struct {
	Kind       EventKind
	Scheduled  bool // it happened in the schedule of the place
	Flags      Flags
	Deliveries uint16
	Index      uint64
	Time       int64
	Place      *Place
	Cause      *Cause // may be nil
	ID         MessageID
	// To is the queue that a message left for, and Origin is where a dead letter failed. Either may be nil.
	To, Origin *message.Destination

	// Blob and Parts are the message. Payload is that of Blob, if the entry holds it.
	Blob    Blob
	Parts   []Blob
	Payload []byte
}

// Witness has see called with each Event, during Apply. The Event is good only during the call, but what it points to may be kept.
func (s *State) Witness(see func(*Event)) { s.applying.witness = see }

// witnessed reports whether anybody wants to know what happens in a queue.
func (s *State) witnessed(q *Queue) bool { return q.place != nil && s.applying.witness != nil }

// event starts an Event for tell.
func (s *State) event(kind EventKind, q *Queue, ref *Ref, head []byte) *Event {
	a := &s.applying
	a.event = Event{
		Kind: kind, Scheduled: q.Role == Schedule, Flags: ref.Flags, Deliveries: ref.Deliveries, Place: q.place, Cause: a.cause,
		ID: ref.ID, Blob: ref.Blob, Parts: s.Parts(ref), Payload: head,
	}
	if death, dead := ref.Death(); dead && !death.Origin.IsZero() {
		a.event.Origin = new(death.Origin)
	}
	return &a.event
}

func (s *State) tell(e *Event) {
	e.Index, e.Time = s.index, s.applying.now
	s.applying.witness(e)
}

// tellLeft is called before a message is taken from its queue. The targets are those of a move, which needs one that exists.
func (s *State) tellLeft(q *Queue, ref *Ref, targets []Target) {
	e := s.event(Left, q, ref, nil)
	for _, target := range targets {
		if to := s.queues[target.Queue]; to != nil {
			e.To = new(to.Destination)
			break
		}
	}
	if e.To != nil || len(targets) == 0 {
		s.tell(e)
	}
}

func (s *State) tellFailed(queue QueueID, id MessageID) {
	if q := s.queues[queue]; q != nil && s.witnessed(q) {
		if ref, ok := q.Find(id); ok {
			s.tell(s.event(Failed, q, &ref, nil))
		}
	}
}

// tellDuplicate names the first of a resend's queues that has a history.
func (s *State) tellDuplicate(ref *Ref, targets []Target, head []byte) {
	for _, target := range targets {
		if q := s.queues[target.Queue]; q != nil && s.witnessed(q) {
			s.tell(s.event(Duplicate, q, &Ref{Blob: ref.Blob}, head))
			return
		}
	}
}
