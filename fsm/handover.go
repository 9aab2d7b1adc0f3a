package fsm

import "github.com/ferrymq/ferry/fsm/internal/wire"

const handoverBlock = 14

const (
	handOverRecord kind = handoverBlock*blockSize + iota
	suspectLatestRecord
)

// HandOver is Move for a message that is to stay what it is, with its deadline, its failed deliveries and its death.
// It takes a message to a bridge's outbox, or back. It needs version 2 of the rules.
func (b *Batch) HandOver(queue QueueID, id MessageID, to Target) {
	at := b.begin(handOverRecord)
	b.end(at, appendNumbers(appendMessage(b.data, queue, id), uint64(to.Queue)<<1|bitIf[uint64](to.Marked, 1)))
}

// SuspectLatest flags the message that the record before it has stored, if that went to this queue, as one that
// may have been delivered. It can be staged, and needs version 2 of the rules.
func (b *Batch) SuspectLatest(queue QueueID) { b.addNumbers(suspectLatestRecord, uint64(queue)) }

// handovers keeps what is known of a message's deliveries as it passes between brokers.
type handovers struct{ stateless }

func (handovers) stageable(k kind) bool { return k == suspectLatestRecord }

func (handovers) apply(s *State, rec *record, r *wire.Reader) error {
	switch rec.kind {
	case handOverRecord:
		queue, id := readMessage(r)
		to := r.Uvarint()
		s.handOver(queue, id, Target{QueueID(to >> 1), to&1 != 0})
	case suspectLatestRecord:
		s.change(QueueID(r.Uvarint()), s.lastID, func(ref *Ref) { ref.Flags |= Suspect })
	default:
		return unknownRecord(rec.kind)
	}
	return nil
}

func (s *State) handOver(queue QueueID, id MessageID, to Target) {
	_, l, p, ok := s.locate(queue, id)
	if !ok {
		return
	}
	ref := l.get(p)
	// Any other flag is about the queue that it leaves, and a delay would let later messages overtake it.
	ref.ID, ref.Flags, ref.NotBefore = s.nextID(id.Priority()), ref.Flags&(Suspect|Large|EndsGroup|Fired), 0
	if s.store(ref, []Target{to}, nil) {
		s.remove(queue, id)
	}
}
