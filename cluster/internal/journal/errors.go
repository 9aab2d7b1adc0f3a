package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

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

// isDamage tells an error that is about the data from one that is about the process,
// such as too many open files or a missing permission.
func isDamage(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || isShort(err) ||
		errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EBADMSG)
}

func isShort(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func describe(err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return "the file is missing"
	}
	if isShort(err) {
		return "the file was cut short"
	}
	return err.Error()
}

// readError turns an error from opening or reading f into a *Damage, if that is what it shows.
func (j *Journal) readError(f *file, offset int64, err error) error {
	if isDamage(err) {
		return j.damage(f, offset, describe(err))
	}
	return err
}
