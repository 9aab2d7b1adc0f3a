package commit

import (
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

// Every record has to fit one entry. A send's holds its routes, and a blob with the header and the start of the body.
const (
	// MaxIdentifier bounds client ids, subscription names and the like. MQTT allows 64 KiB.
	MaxIdentifier = 66 << 10

	MaxBlobSize = 512 << 10
	// MaxHeaderSize leaves room for a few routes only. A header over MaxBlobSize has its blob to itself.
	MaxHeaderSize      = 1000 << 10
	MaxRoutesSize      = fsm.MaxEntrySize - MaxBlobSize - 2*MaxIdentifier
	MaxDeclarationSize = 512 << 10
	maxNoteSize        = 512 << 10

	// recordRoom is enough for any record without text or a blob.
	recordRoom = 128
)

// Record returns the batch for a record that holds about size bytes of text and blob.
func (t *Term) Record(size int) *fsm.Batch {
	batch := t.log.Batch(recordRoom + size)
	t.last = batch.Number()
	return batch
}

// Last returns the batch that holds the newest record.
func (t *Term) Last() uint64 { return t.last }

// Committed returns the newest batch that is committed and applied.
func (t *Term) Committed() uint64 { return t.committed }

// Hurry has the open batch proposed as soon as the log has room for it.
func (t *Term) Hurry() { t.log.Hurry() }

// Pending reports whether a batch is still to be committed, and if so hurries it: somebody is waiting.
func (t *Term) Pending(batch uint64) bool {
	if batch <= t.committed {
		return false
	}
	t.log.Hurry()
	return true
}

// Rules returns the version of the apply rules that the next record is applied under.
func (t *Term) Rules() uint64 { return t.log.Rules() }

// NeedRules switches to a version of the apply rules if need be, or says which members have to be upgraded first.
func (t *Term) NeedRules(version uint64) error {
	if err := t.log.NeedRules(version); err != nil {
		return refusal.IllegalState.Errorf("%v", err)
	}
	return nil
}

// DeclarationSize is about what a declaration adds to a record.
func DeclarationSize(d *fsm.Declaration) int {
	size := len(d.Destination.Name) + len(d.Owner) + len(d.User) + len(d.Name) + len(d.Selector)
	for _, f := range d.Filters {
		size += len(f.Pattern) + len(f.Extra) + 8
	}
	return size
}

// CheckHeader refuses a message whose encoded header would not fit its record.
func CheckHeader(header []byte) error {
	if len(header) > MaxHeaderSize {
		return refusal.TooLarge.Errorf("%d bytes of headers and properties are over the limit of %d", len(header), MaxHeaderSize)
	}
	return nil
}

// HeadRoom returns how much of a body may follow a header in its blob.
func HeadRoom(header []byte) int { return max(MaxBlobSize-len(header), 0) }

// CheckSend refuses a send whose header leaves no room in its record for the rest, which is of about that size.
func CheckSend(header []byte, rest int) error {
	if most := fsm.MaxEntrySize - 8*recordRoom - rest; len(header) > most {
		return refusal.TooLarge.Errorf("%d bytes of headers and properties are over the limit of %d for a message to so many queues", len(header), most)
	}
	return nil
}

// CheckNote returns what an entry of a protocol's own state adds to a record, unless that is too much.
func CheckNote(space, key, value string) (size int, err error) {
	if size = len(space) + len(key) + len(value); size > maxNoteSize {
		return 0, refusal.LimitReached.Errorf("%d bytes of session state are over the limit of %d", size, maxNoteSize)
	}
	return size, nil
}

// Receipt is the records that one client's next confirmation has to cover.
type Receipt struct {
	term  *Term
	batch uint64
}

// NewReceipt returns a Receipt that covers nothing yet.
func (t *Term) NewReceipt() Receipt { return Receipt{term: t} }

// Record is Term.Record for a record that the receipt covers.
func (r *Receipt) Record(size int) *fsm.Batch {
	batch := r.term.Record(size)
	r.CoverAll()
	return batch
}

// CoverAll makes the receipt cover every record so far, whoever wrote it.
func (r *Receipt) CoverAll() { r.batch = r.term.last }

// Cover makes the receipt cover a batch.
func (r *Receipt) Cover(batch uint64) { r.batch = max(r.batch, batch) }

// Batch returns the newest batch that the receipt covers.
func (r *Receipt) Batch() uint64 { return r.batch }
