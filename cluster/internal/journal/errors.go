package journal

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/fsm"
)

var (
	// ErrGone means that the journal does not hold a blob: it was collected, or never arrived.
	ErrGone = errors.New("the message is no longer in the journal")
	// ErrPinned means that Collect stood back for a Pin. Call it again later.
	ErrPinned = errors.New("the journal is pinned")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("the journal is closed")
	// ErrNewer means that the files are in a format that this build does not know.
	ErrNewer = errors.New("written by a newer ferry")
)

// Damage is the error for stored bytes that are missing or not what was written.
type Damage struct {
	Path   string
	Offset int64
	Reason string
	// Index is the log entry that cannot be read, if any. Compacting the log past it ends the damage.
	Index uint64
	// Blob is the blob that cannot be read, if its Size is not zero. Importing it ends the damage.
	Blob fsm.Blob
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %s", d.Path, d.Offset, d.Reason)
}
