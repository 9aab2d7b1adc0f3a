// Package memlog is a commit.Log in memory, for testing the broker's rules with no Raft, disk or socket.
package memlog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// linger is how long a batch that nobody waits for stays open, as in a real cluster.
const linger = 4 * time.Millisecond

// Store is what outlives a leader: the entries, and the state that they add up to.
type Store struct {
	mu    sync.Mutex // the lock of each of its logs
	state *fsm.State
	terms uint64

	entriesMu sync.RWMutex
	entries   [][]byte // by index, from 1
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{state: fsm.New()} }

// Log is one leader's spell on a Store.
type Log struct {
	// Reads and Written count the blobs that were read and the bytes of entries, for tests of what work costs.
	Reads, Written atomic.Int64

	store  *Store
	number uint64
	due    chan struct{}
	done   chan struct{}
	timer  *time.Timer
	worker sync.WaitGroup

	last     uint64
	rules    uint64
	open     *fsm.Batch
	sealed   [][]byte
	stalled  bool
	observer func(uint64, []fsm.Effect)
}

// Lead starts the next term, on the newest rules. The last term's Log must have ended.
func (s *Store) Lead() *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms++
	l := &Log{store: s, number: s.terms, rules: fsm.NewestRules(), due: make(chan struct{}, 1), done: make(chan struct{})}
	l.timer = time.AfterFunc(time.Hour, l.Hurry)
	l.Batch(0).Upgrade(l.rules)
	l.commit()
	l.worker.Go(func() {
		for {
			select {
			case <-l.done:
				return
			case <-l.due:
				l.Lock()
				l.commit()
				l.Unlock()
			}
		}
	})
	return l
}

// Stall keeps records from being committed, like a majority that is slow, until it is called with false.
func (l *Log) Stall(stalled bool) {
	l.Lock()
	defer l.Unlock()
	l.stalled = stalled
	l.Hurry()
}

// End ends the term. What was written is committed first, unless the log is stalled: then it is lost, as with a killed leader.
func (l *Log) End() {
	l.Lock()
	l.commit()
	l.stalled = true
	l.timer.Stop()
	close(l.done)
	l.Unlock()
	l.worker.Wait()
}

func (l *Log) seal() {
	l.open.Seal(time.Now().UnixMilli())
	l.sealed, l.open = append(l.sealed, l.open.Copy()), nil
}

func (l *Log) commit() {
	if l.stalled {
		return
	}
	if l.open != nil {
		l.seal()
	}
	entries := l.sealed
	l.sealed = nil
	for _, data := range entries {
		var effects []fsm.Effect
		l.Written.Add(int64(len(data)))
		number, err := l.store.state.Apply(fsm.Entry{Index: l.store.append(data), Term: l.number, Data: data}, &effects)
		if err != nil || number == 0 {
			panic(fmt.Sprintf("memlog: the state refused a batch: %v", err))
		}
		if l.observer != nil {
			l.observer(number, effects)
		}
	}
}

func (s *Store) append(data []byte) (index uint64) {
	s.entriesMu.Lock()
	defer s.entriesMu.Unlock()
	s.entries = append(s.entries, data)
	return uint64(len(s.entries))
}

// The rest is commit.Log.

func (l *Log) Lock()                                       { l.store.mu.Lock() }
func (l *Log) Unlock()                                     { l.store.mu.Unlock() }
func (l *Log) State() *fsm.State                           { return l.store.state }
func (l *Log) Observe(observer func(uint64, []fsm.Effect)) { l.observer = observer }
func (l *Log) Rules() uint64                               { return l.rules }
func (l *Log) NeedRules(uint64) error                      { return nil }
func (l *Log) Done() <-chan struct{}                       { return l.done }
func (l *Log) Number() uint64                              { return l.number }
func (l *Log) Full() error                                 { return nil }
func (l *Log) Pin() (release func())                       { return func() {} }

func (l *Log) Batch(room int) *fsm.Batch {
	if l.open != nil && l.open.Len()+room > fsm.MaxEntrySize && !l.open.Empty() {
		l.seal()
	}
	if l.open == nil {
		l.last++
		l.open = fsm.NewBatch(l.number, l.last, nil)
		l.timer.Reset(linger)
	}
	return l.open
}

func (l *Log) Hurry() {
	select {
	case l.due <- struct{}{}:
	default:
	}
}

func (l *Log) Unconfirmed() (size int) {
	for _, data := range l.sealed {
		size += len(data)
	}
	if l.open != nil {
		size += l.open.Len()
	}
	return size
}

func (l *Log) ReadPage(blobs []fsm.Blob, payloads [][]byte) error {
	l.Reads.Add(int64(len(blobs)))
	l.store.entriesMu.RLock()
	defer l.store.entriesMu.RUnlock()
	for i, blob := range blobs {
		payloads[i] = fsm.Payload(l.store.entries[blob.At.Index()-1][blob.At.Offset():][:blob.Size:blob.Size])
	}
	return nil
}

// ActAsRules makes a term that has no clients yet report an older version of the rules. Zero changes nothing.
func (l *Log) ActAsRules(version uint64) {
	if version != 0 {
		l.rules = version
	}
}
