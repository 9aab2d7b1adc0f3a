package fsm

import "github.com/ferrymq/ferry/fsm/internal/wire"

const (
	suspicionBlock = 7

	suspectRecord kind = suspicionBlock * blockSize

	// A message's suspicions are three bits of its flags.
	suspicionShift = 12
	maxSuspicions  = 7
)

// Suspicions counts the consumers that died holding the message among others, so that it may or may not be to blame.
func (r *Ref) Suspicions() int { return int(r.Flags >> suspicionShift & maxSuspicions) }

// SetSuspicions also flags the message as one that may have been delivered.
func (r *Ref) SetSuspicions(n int) {
	r.Flags = r.Flags&^(maxSuspicions<<suspicionShift) | Flags(min(n, maxSuspicions))<<suspicionShift | Suspect
}

// Suspect stores SetSuspicions. It needs version 2 of the rules.
func (b *Batch) Suspect(queue QueueID, id MessageID, suspicions int) {
	at := b.begin(suspectRecord)
	b.end(at, append(appendMessage(b.data, queue, id), byte(min(suspicions, maxSuspicions))))
}

// suspicions is the extension for deliveries that ended without showing whether the message is at fault.
type suspicions struct{ stateless }

func (suspicions) apply(s *State, rec *record, r *wire.Reader) error {
	if rec.kind != suspectRecord {
		return unknownRecord(rec.kind)
	}
	queue, id := readMessage(r)
	n := int(r.Byte())
	s.change(queue, id, func(ref *Ref) { ref.SetSuspicions(n) })
	return nil
}
