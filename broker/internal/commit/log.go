package commit

import "github.com/ferrymq/ferry/fsm"

// Log is the replicated log for as long as this node leads. cluster.Term is the real one, and explains each method.
// Package memlog has a twin in memory.
type Log interface {
	Lock()
	Unlock()

	// These need the lock.
	State() *fsm.State
	Batch(room int) *fsm.Batch
	Hurry()
	Unconfirmed() int
	Observe(func(batch uint64, effects []fsm.Effect))
	Rules() uint64
	NeedRules(version uint64) error

	// These do not.
	Done() <-chan struct{}
	Number() uint64
	Full() error
	Pin() (release func())

	// ReadPage may wait for a disk, so it is never called with the lock.
	ReadPage(blobs []fsm.Blob, payloads [][]byte) error
}
