// Package fsm is ferry's replicated state: queues of references to messages in the log.
//
// Applying an entry is a pure function of the state and the entry. The leader decides where a message
// goes, when it expires and how often it may fail, and its records carry those decisions, so replicas
// agree whatever their clocks and settings say.
package fsm

import "github.com/ferrymq/ferry/fsm/internal/ordered"

// NewestRules returns the newest version of the apply rules that this build has.
func NewestRules() uint64 { return newestRules }

const newestRules = 2

// Rules is the version of the apply rules that an empty log starts with, and that every build has.
//
// Deprecated: A constant cannot follow the releases. Use NewestRules.
const Rules = 1

// progress is the part of the state that is only numbers.
type progress struct {
	index     uint64 // of the last entry
	rules     uint64
	term      uint64 // and number, of the last batch that was accepted
	number    uint64
	lastID    MessageID
	lastQueue QueueID
	lastStage StageID
}

// State is what the log's records add up to. It is not safe for concurrent use.
type State struct {
	progress
	queues       map[QueueID]*Queue
	byID         ordered.Map[QueueID, *Queue] // the same, in order
	large        map[Address]*largeBody       // by the address of the message's first blob
	stages       ordered.Map[StageID, *stage]
	retained     ordered.Map[string, retainedMessage] // by topic
	notes        ordered.Map[noteKey, string]
	producers    producerTable
	duplicateIDs duplicateIDs
	extensions   extensions

	messages, bytes int64
	columnBytes     int64 // of the messages in queues
	footprint       footprint
	share           sharing
	applying        application
}

// largeBody is the rest of a message that did not fit one entry.
type largeBody struct {
	parts   []Blob
	size    int64
	holders int
}

func newLargeBody(parts []Blob) *largeBody {
	body := &largeBody{parts: parts}
	for _, part := range parts {
		body.size += int64(part.Size)
	}
	return body
}

// New returns the state of an empty log.
func New() *State {
	return &State{
		progress:     progress{rules: 1},
		queues:       map[QueueID]*Queue{},
		large:        map[Address]*largeBody{},
		byID:         ordered.New[QueueID, *Queue](),
		stages:       ordered.New[StageID, *stage](),
		retained:     ordered.New[string, retainedMessage](),
		notes:        ordered.NewFunc[noteKey, string](compareNoteKeys),
		producers:    newProducerTable(),
		duplicateIDs: newDuplicateIDs(),
		extensions:   newExtensions(),
	}
}

// Index returns the index of the last entry applied.
func (s *State) Index() uint64 { return s.index }

// Rules returns the version of the apply rules in force.
func (s *State) Rules() uint64 { return s.rules }

// Messages returns how many messages are stored, counting each once for every queue that holds it.
func (s *State) Messages() int64 { return s.messages }

// LiveBytes returns the size of the stored messages, counted in the same way.
func (s *State) LiveBytes() int64 { return s.bytes }

// Last returns the highest ids used so far. A leader goes on from them.
func (s *State) Last() (MessageID, QueueID, StageID) { return s.lastID, s.lastQueue, s.lastStage }

// Queue returns the queue with that id, or nil.
func (s *State) Queue(id QueueID) *Queue { return s.queues[id] }

// Queues returns all queues, oldest first.
func (s *State) Queues() []*Queue {
	queues := make([]*Queue, 0, len(s.queues))
	for _, q := range s.byID.All {
		queues = append(queues, q)
	}
	return queues
}

// Parts returns the blobs that follow ref's own, in order. The slice never changes.
func (s *State) Parts(ref *Ref) []Blob {
	if !ref.Is(Large) {
		return nil
	}
	return s.large[ref.Blob.At].parts
}

// Size returns the stored size of a message.
func (s *State) Size(ref *Ref) int64 {
	if !ref.Is(Large) {
		return int64(ref.Blob.Size)
	}
	return int64(ref.Blob.Size) + s.large[ref.Blob.At].size
}

// hold accounts for one more holder of a message, and returns its size.
func (s *State) hold(ref *Ref) int64 {
	if ref.Is(Large) {
		s.large[ref.Blob.At].holders++
	}
	size := s.Size(ref)
	s.messages++
	s.bytes += size
	return size
}

// release undoes hold.
func (s *State) release(ref *Ref) int64 {
	size := s.Size(ref)
	s.messages--
	s.bytes -= size
	if ref.Is(Large) {
		body := s.large[ref.Blob.At]
		if body.holders--; body.holders == 0 {
			delete(s.large, ref.Blob.At)
		}
	}
	return size
}

// insert adds a message to a queue. A lane that needs a new chunk borrows common, unless that is nil.
func (s *State) insert(q *Queue, ref *Ref, common *commonSlots) {
	s.touch(q)
	l := q.lanes[ref.ID.Priority()]
	if l == nil {
		l = new(lane)
		q.lanes[ref.ID.Priority()] = l
		s.footprint.add(laneOverhead, 0)
	}
	if common != nil {
		l.borrow(common, &s.share)
	}
	l.add(ref, &s.share)
	q.count++
	q.bytes += s.hold(ref)
	s.countColumns(q, ref.columnBytes())
	q.noteDeadline(ref.Deadline)
}

func (s *State) countColumns(q *Queue, bytes int64) {
	q.columnBytes += bytes
	s.columnBytes += bytes
}
