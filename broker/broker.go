// Package broker is what exists only on the leader: sessions, consumers, dispatch, open transactions,
// flow control and permissions, behind one API that knows no wire format.
//
// One lock, the term's, guards all of it together with the replicated state. Nothing waits for
// a disk or a socket while holding it: a session's pump reads bodies and writes to its client.
// Unexported methods expect the lock to be held unless they say otherwise.
package broker

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Broker serves clients for one term of leadership.
type Broker struct {
	term     *cluster.Term
	state    *fsm.State
	config   Config
	policies policies
	log      *slog.Logger
	workers  sync.WaitGroup
	ended    bool

	// Batch numbers order everything: output waits until the batch it depends on is committed.
	lastBatch, committed uint64
	progress             signal     // of committed
	gatedSessions        []*Session // whose next output waits for a commit
	gatedQueues          []*queue   // that dispatch nothing until one
	checkpoints          checkpoints

	registry
	inflow        inflow // of all queues
	sessions      map[*Session]struct{}
	byClientID    map[string]*Session
	byConnection  map[string]*Session
	watchers      map[*Session]struct{} // of temporary destinations
	branches      map[string]*transaction
	topics        topicIndex
	topicMemory   int64
	retaining     map[string]uint64 // the batch of each topic's uncommitted change of retained message
	accessVersion uint64

	dirty       deque.Deque[*queue] // may have something to dispatch
	drainers    []*Consumer
	alarms      map[*alarm]struct{}
	resume      alarm // continues a dispatch that used up its turn
	resendClock alarm
	reclaim     alarm
	trimmer     alarm
	grown       []*Session    // whose lists it is to trim
	readers     chan struct{} // bounds the background reads of the journal

	serial      atomic.Uint64
	lastStage   fsm.StageID
	lastSession uint64
	turns       uint64
	counters    counters
	router      router
	decoded     message.Message // scratch
}

// counters count what happened to messages in this term.
type counters struct {
	stored, delivered, removed, expired, deadLettered, discarded uint64
	published, repeated, refused                                 uint64 // for the whole broker only
}

// New starts a broker. It stops when the term ends.
func New(term *cluster.Term, config Config) *Broker {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	b := &Broker{
		term: term, config: config, policies: newPolicies(config.Policies), log: config.Logger,
		registry:     newRegistry(),
		sessions:     map[*Session]struct{}{},
		byClientID:   map[string]*Session{},
		byConnection: map[string]*Session{},
		watchers:     map[*Session]struct{}{},
		branches:     map[string]*transaction{},
		retaining:    map[string]uint64{},
		alarms:       map[*alarm]struct{}{},
		readers:      make(chan struct{}, 2),
	}
	b.lock()
	defer b.unlock()
	b.state, b.accessVersion = term.State(), config.Access.Generation()
	lastID, lastQueue, lastStage := b.state.Last()
	b.serial.Store(firstSerial(lastID, term.Number()))
	b.lastQueue, b.lastStage = lastQueue, lastStage
	for _, stored := range b.state.Queues() {
		if q := b.register(stored.Declaration); stored.Len() > 0 {
			b.watchDeadlines(q, nowMillis())
		}
	}
	b.startCheckpoints()
	b.recoverBranches()
	b.reclaimLater()
	b.ageProducers()
	term.Observe(b.applied)
	b.workers.Go(func() {
		<-term.Done()
		b.end()
	})
	return b
}

// Done is closed when this node stops leading.
func (b *Broker) Done() <-chan struct{} { return b.term.Done() }

// Wait returns once the term has ended, all sessions are closed and the broker's own work has stopped.
func (b *Broker) Wait() { b.workers.Wait() }

// Limits returns the limits in force.
func (b *Broker) Limits() Limits { return b.config.Limits }

// Logger returns the log, for work that belongs to no connection.
func (b *Broker) Logger() *slog.Logger { return b.log }

// ClientURLs returns an address for clients of each member of the cluster.
func (b *Broker) ClientURLs() []string { return b.term.ClientURLs() }

// ClusterID returns the cluster's identity.
func (b *Broker) ClusterID() string { return b.term.ClusterID() }

func (b *Broker) lock() { b.term.Lock() }

// unlock first hands out whatever the holder of the lock made available.
func (b *Broker) unlock() {
	b.dispatch()
	b.term.Unlock()
}

func (b *Broker) end() {
	b.lock()
	defer b.unlock()
	b.ended = true
	for a := range b.alarms {
		b.cancel(a)
	}
	for s := range b.sessions {
		s.abort(errNotLeader)
	}
}

// spawn runs work without the lock, unless the term is over.
func (b *Broker) spawn(work func()) {
	if !b.ended {
		b.workers.Go(work)
	}
}

// recordRoom is enough for any record without text or a blob.
const recordRoom = 128

// record returns the batch for a record that holds about size bytes of text and blob.
func (b *Broker) record(size int) *fsm.Batch {
	batch := b.term.Batch(recordRoom + size)
	b.lastBatch = batch.Number()
	return batch
}

// pending reports whether a batch is still to be committed, and if so hurries it: somebody is waiting.
func (b *Broker) pending(batch uint64) bool {
	if batch <= b.committed {
		return false
	}
	b.term.Hurry()
	return true
}

// applied runs after each batch is committed and applied.
func (b *Broker) applied(batch uint64, effects []fsm.Effect) {
	b.committed = batch
	b.checkAccess()
	var q *queue
	for i := range effects {
		e := &effects[i]
		if e.Kind == fsm.Repeated {
			b.counters.repeated++
			continue
		}
		if q == nil || q.ID != e.Queue {
			if q = b.queues[e.Queue]; q == nil {
				continue
			}
		}
		if e.Kind == fsm.Stored {
			q.stored(e)
		} else {
			q.removed(e.ID)
		}
	}
	b.demandCheckpoint(0)
	b.openGates()
	b.forgetRetaining()
	b.progress.broadcast()
	b.dispatch()
}

func (b *Broker) openGates() {
	b.gatedSessions = keep(b.gatedSessions, func(s *Session) bool { return s.recheckGate() })
	b.gatedQueues = keep(b.gatedQueues, func(q *queue) bool {
		if q.gate > b.committed {
			return true
		}
		q.gate = 0
		q.wake()
		return false
	})
}

// keep filters a list in place, asking once about each item.
func keep[T any](items []T, stays func(T) bool) []T {
	kept := items[:0]
	for _, item := range items {
		if stays(item) {
			kept = append(kept, item)
		}
	}
	clear(items[len(kept):])
	return kept
}

// wallClock is replaced in builds for fault tests.
var wallClock = time.Now

func nowMillis() int64 { return wallClock().UnixMilli() }
