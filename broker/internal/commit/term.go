// Package commit owns the broker's one lock, and the order in which records, commits and output follow each other.
//
// The lock guards the replicated state and everything in the packages under broker/internal. Its protocol has three rules.
//
// What needs it: every method in those packages, unless it takes the lock itself or its comment says that it needs none.
// The only way to take it is Term.Do or Term.DoAndWait.
//
// What may drop it: only a function that is given a Waiter. One without a Waiter holds the lock from start to end, and so
// never waits for a disk, a socket or a commit.
//
// What happens on release: Hooks.BeforeRelease hands out the messages that the holder made available, and then the log
// proposes the records that it wrote.
package commit

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
)

// Term is one spell of leadership as the broker's parts use it: to take the lock, write records, wait and keep time.
type Term struct {
	State  *fsm.State
	Logger *slog.Logger
	// Notices takes what has happened, for advisories.
	Notices notice.Board
	Memory  *memory.Budget // needs no lock

	log     Log
	clock   func() time.Time
	hooks   Hooks
	workers sync.WaitGroup
	ended   bool
	alarms  map[*Alarm]struct{}

	// Batch numbers order everything: output waits until the batch it depends on is committed.
	last, committed uint64
	progress        Signal // of committed, and of the watermark
	gates           []Gate
	watermark       *Watermark

	deeds, refusals auditLimit

	serial    atomic.Uint64
	lastQueue fsm.QueueID
	lastStage fsm.StageID
}

// Hooks is how a Term calls the parts above it, always with the lock held. Any of them may be nil.
type Hooks struct {
	// Applied runs after each batch is committed and applied.
	Applied func([]fsm.Effect)
	// BeforeRelease runs whenever the lock is about to be given up.
	BeforeRelease func()
	// Ended runs once, when this node has stopped leading.
	Ended func()
}

// Begin takes over a log. It runs assemble under the lock, before any batch is reported.
func Begin(log Log, logger *slog.Logger, clock func() time.Time, assemble func(*Term) Hooks) *Term {
	t := &Term{log: log, Logger: logger, clock: clock, alarms: map[*Alarm]struct{}{}}
	t.Do(func() {
		t.State = log.State()
		t.continueIDs()
		t.hooks = assemble(t)
		log.Observe(t.applied)
	})
	t.workers.Go(func() {
		<-log.Done()
		t.Do(t.end)
	})
	return t
}

// Do runs work under the lock.
func (t *Term) Do(work func()) {
	t.log.Lock()
	defer t.dispatchAndUnlock()
	work()
}

// DoAndWait runs work under the lock, and lets it give the lock up while it waits.
func (t *Term) DoAndWait(work func(Waiter) error) error {
	t.log.Lock()
	defer t.dispatchAndUnlock()
	return work(Waiter{t})
}

func (t *Term) dispatchAndUnlock() {
	call(t.hooks.BeforeRelease)
	t.log.Unlock()
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}

func (t *Term) applied(batch uint64, effects []fsm.Effect) {
	t.committed = batch
	if t.hooks.Applied != nil {
		t.hooks.Applied(effects)
	}
	t.watermark.demand(0)
	t.openGates()
	call(t.hooks.BeforeRelease)
}

func (t *Term) end() {
	t.ended = true
	for a := range t.alarms {
		t.Cancel(a)
	}
	call(t.hooks.Ended)
}

// Ended reports whether this node has stopped leading. No record written since is stored.
func (t *Term) Ended() bool { return t.ended }

// Spawn runs work without the lock, unless the term is over.
func (t *Term) Spawn(work func()) {
	if !t.ended {
		t.workers.Go(work)
	}
}

// None of the rest needs the lock.

// Done is closed when this node stops leading.
func (t *Term) Done() <-chan struct{} { return t.log.Done() }

// Wait returns once the term has ended and all that it spawned has stopped.
func (t *Term) Wait() { t.workers.Wait() }

// Number returns the Raft term.
func (t *Term) Number() uint64 { return t.log.Number() }

// Now returns the time of day in Unix milliseconds.
func (t *Term) Now() int64 { return t.clock().UnixMilli() }

// Full returns an error while the cluster's disks are too full for new messages.
func (t *Term) Full() error { return t.log.Full() }

// Pin keeps every body that is stored now readable until release is called.
func (t *Term) Pin() (release func()) { return t.log.Pin() }

// ReadPage reads blobs, and leaves nil for one that has been collected. It is never called with the lock.
func (t *Term) ReadPage(blobs []fsm.Blob, payloads [][]byte) error {
	return t.log.ReadPage(blobs, payloads)
}
