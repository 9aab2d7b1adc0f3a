package fsm

import "github.com/ferrymq/ferry/fsm/internal/wire"

const (
	reasonsBlock = 5

	deadLetterRecord kind = reasonsBlock * blockSize
)

// DeadLetter is Move with the reason of the Death in a blob, so that it takes no memory while the dead letter waits.
// It can be staged, and needs version 2 of the rules.
func (b *Batch) DeadLetter(m *Move) {
	silent := *m
	silent.Death.Reason = ""
	at := b.beginWithBlob(deadLetterRecord, 0)
	b.end(at, silent.append(b.data))
	b.addBlob(nil, []byte(m.Death.Reason))
}

// Reason returns the blob whose payload is the reason of a dead letter, if its Death does not have that.
func (r *Ref) Reason() (Blob, bool) { return Blob{r.reasonAt, r.reasonSize}, r.reasonSize != 0 }

// storedReasons makes the dead letters whose reasons stay in the log.
type storedReasons struct{ stateless }

func (storedReasons) stageable(k kind) bool { return k == deadLetterRecord }

func (storedReasons) apply(s *State, rec *record, r *wire.Reader) error {
	if rec.kind != deadLetterRecord {
		return unknownRecord(rec.kind)
	}
	s.applying.move.read(r)
	s.move(&s.applying.move, rec.blob)
	return nil
}
