package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

const (
	// gatherTime makes for few and large writes, while the bodies are still in the journal's cache.
	gatherTime   = 10 * time.Millisecond
	trimInterval = 250 * time.Millisecond
	auditSize    = 64 << 20

	// Beyond slowBacklog events, applying an entry waits up to maxPause for the disk. Beyond maxBacklog they are given up.
	slowBacklog = 1 << 16
	maxBacklog  = 1 << 21
	maxPause    = 50 * time.Millisecond
)

// Options is what a Recorder works with.
type Options struct {
	FS      disk.FS
	Dir     string
	Cluster string
	// Applied is the last entry in the node's snapshot.
	Applied uint64
	// ReadPage reads blobs with their checksums, and leaves nil for one that is gone.
	ReadPage func(blobs []fsm.Blob, stored [][]byte) error
	// Reserve is the free space at which sends are refused. History gives way at twice that.
	Reserve int64
	Now     func() time.Time
	Logger  *slog.Logger
}

// Recorder writes the events of the entries that a node applies to its stores, in the background.
// It never fails the node: what it cannot write becomes a gap, which it then tries to fill from other nodes.
type Recorder struct {
	Messages, Audit *Store

	options  Options
	hadFiles bool // of messages, at the start
	work     wake.Signal
	copier   copier
	backlog  atomic.Int64
	short    atomic.Bool  // of disk space
	failing  atomic.Bool  // to write
	room     atomic.Int64 // for the messages' store, when the disk was last measured

	entry []fsm.Event // of the entry that is being applied

	mu      sync.Mutex
	pending pending

	writing  iolock.Mutex // guards changes to the stores, and what follows
	spare    []fsm.Event
	event    Event
	trimmed  time.Time
	squeezed int64 // the room to which the messages' store last had to shrink, or zero
	closed   bool
}

// pending is what has been applied and not written.
type pending struct {
	events  []fsm.Event
	skipped uint64 // the events up to this entry are lost
	through uint64
	// latest is the highest time of the entries, and lost is that of those whose events are not among these.
	latest, lost int64
	limit        int64
	inUse        bool
}

// Open reads the summaries of a node's files.
func Open(options Options) *Recorder {
	r := &Recorder{options: options, work: wake.New(), pending: pending{through: options.Applied}}
	r.copier.wanted, r.copier.retry = wake.New(), copyRetry
	r.room.Store(math.MaxInt64)
	for name, store := range map[string]**Store{datadir.HistoryName: &r.Messages, datadir.AuditName: &r.Audit} {
		*store = openStore(options.FS, filepath.Join(options.Dir, name), options.Cluster, options.Applied, options.Logger)
		(*store).damage = r.work.Raise
	}
	r.hadFiles = r.Messages.Size() > 0
	r.work.Raise()
	return r
}

func (r *Recorder) stores() [2]*Store { return [...]*Store{r.Messages, r.Audit} }

// Adopt starts on a state that came from a snapshot. It is called with the state's lock held.
func (r *Recorder) Adopt(state *fsm.State, index uint64) {
	state.Witness(r.see)
	r.mu.Lock()
	defer r.mu.Unlock()
	if index > r.pending.through {
		r.skipLocked(index)
	}
	last, _, _ := state.Last() // For the audit, an id's time is the best there is.
	r.pending.lost = max(r.pending.lost, cmp.Or(state.HistoryTime(), last.Time()))
	r.pending.limit, r.pending.inUse = state.HistorySize()
	if index > 0 && state.Rules() >= 2 {
		r.copier.want()
	}
}

func (r *Recorder) skipLocked(index uint64) {
	r.pending.events, r.pending.skipped, r.pending.through = nil, index, index
	r.pending.lost = max(r.pending.lost, r.pending.latest)
	r.backlog.Store(0)
	r.work.Raise()
}

func (r *Recorder) see(e *fsm.Event) {
	if len(r.entry) <= maxBacklog {
		r.entry = append(r.entry, *e)
	}
}

// Passed follows an entry that is not for the state. A snapshot may end with one, which must not pass for a gap.
func (r *Recorder) Passed(index uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.through = max(r.pending.through, index)
}

// Applied follows each entry, with its time and with the state's lock held.
func (r *Recorder) Applied(state *fsm.State, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &r.pending
	p.through, p.latest = state.Index(), max(p.latest, now)
	before := p.limit
	if p.limit, p.inUse = state.HistorySize(); p.limit > before && (before > 0 || r.hadFiles) {
		r.copier.want() // There may be room for more than was copied.
	}
	if len(r.entry) == 0 {
		return
	}
	if r.backlog.Add(int64(len(r.entry))) > maxBacklog {
		r.skipLocked(p.through)
	} else {
		p.events = append(p.events, r.entry...)
		r.work.Raise()
	}
	if clear(r.entry); cap(r.entry) > slowBacklog {
		r.entry = nil
	}
	r.entry = r.entry[:0]
}

// Pace lets the disk catch up with a burst. It is called between entries, without the state's lock.
func (r *Recorder) Pace() {
	if r.backlog.Load() > slowBacklog {
		wake.Until(context.Background(), maxPause, time.Millisecond, func() bool { return r.backlog.Load() <= slowBacklog })
	}
}

// Run writes and trims until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for idle := time.Duration(0); r.work.Await(ctx, idle) && wake.Sleep(ctx, gatherTime); {
		r.CatchUp()
		if idle = 0; r.short.Load() || len(r.Messages.files())+len(r.Audit.files()) > 0 {
			idle = trimInterval
		}
	}
}

// CatchUp writes all that has been applied, so that a search finds it.
func (r *Recorder) CatchUp() { r.catchUp(written) }

// Sync is CatchUp to the disk. It comes before a snapshot, after which the log could not tell those events again.
func (r *Recorder) Sync() { r.catchUp(synced) }

// Close seals the files.
func (r *Recorder) Close() {
	r.Sync()
	r.writing.Lock()
	defer r.writing.Unlock()
	r.closed = true
	for _, s := range r.stores() {
		if s.seal() != nil {
			s.skipTo(0)
		}
	}
}

func (r *Recorder) catchUp(depth depth) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.closed {
		return
	}
	r.mu.Lock()
	p := r.pending
	r.pending.events, r.pending.skipped, r.pending.latest, r.pending.lost = r.spare, 0, 0, 0
	r.mu.Unlock()

	now := r.options.Now().UnixMilli()
	trims := time.Since(r.trimmed) >= trimInterval
	if trims {
		r.trimmed = time.Now()
	}
	limits := [...]int64{r.limit(p.limit, trims), auditSize}
	for i, s := range r.stores() {
		r.report(s, p.through, r.update(s, &p, limits[i], now, depth, trims))
	}
	r.mu.Lock()
	r.backlog.Store(int64(len(r.pending.events)))
	r.mu.Unlock()
	if clear(p.events); cap(p.events) > slowBacklog {
		p.events = nil
	}
	r.spare = p.events[:0]
}

func (r *Recorder) update(s *Store, p *pending, limit, now int64, depth depth, trims bool) error {
	inUse := p.inUse || s == r.Audit
	if inUse {
		s.latest = max(s.latest, p.lost)
		defer func() { s.latest = max(s.latest, p.latest) }()
	}
	if p.skipped != 0 {
		s.skipTo(p.skipped)
	}
	if s.dropDamaged() || trims && s.dropUntimely(now) || p.skipped != 0 {
		r.copier.want()
	}
	err := r.write(s, p, now, depth)
	if err == nil {
		err = s.sealIfDue(limit, now)
	}
	// While the log is replayed at a start, the state has older limits than the files were kept under, or none.
	if err == nil && trims && !s.covers(p.through+1) {
		err = s.trim(limit, now, inUse)
	}
	return err
}

// limit returns how much the messages' store may hold, given what the disk has left.
// What gave way is asked for again once there is room for another file.
func (r *Recorder) limit(configured int64, measures bool) int64 {
	size := r.Messages.Size()
	if !measures || size == 0 && !r.short.Load() && configured == 0 {
		return configured
	}
	space, err := r.options.FS.Space(r.options.Dir)
	if err != nil {
		return configured
	}
	room := max(space.Free+size-2*r.options.Reserve, 0)
	r.room.Store(room)
	short, wasShort := room == 0, r.short.Load()
	switch {
	case short && !wasShort:
		r.options.Logger.Warn("the disk is short of space, so no history is kept for now", "free", space.Free)
	case short:
	case room < min(size, configured):
		r.squeezed = room
	case wasShort || r.squeezed != 0 && room >= min(configured, r.squeezed+maxFileSize):
		r.copier.want()
		if r.squeezed = 0; room < configured {
			r.squeezed = room
		}
	}
	r.short.Store(short)
	return min(configured, room)
}

// ShortOfSpace reports whether the messages' history has given way to a disk that is filling up.
func (r *Recorder) ShortOfSpace() bool { return r.short.Load() }

var errShort = errors.New("the disk is short of space")

func (r *Recorder) report(s *Store, through uint64, err error) {
	if err != nil {
		s.skipTo(through)
	}
	if failing := err != nil && !errors.Is(err, errShort); failing {
		if r.copier.want(); !r.failing.Swap(true) {
			r.options.Logger.Warn("some of the history could not be written", "error", err)
		}
	} else if s == r.Messages {
		r.failing.Store(false)
	}
}
