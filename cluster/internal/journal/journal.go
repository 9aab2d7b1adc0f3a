// Package journal is Raft's log store, and the store of the blobs that outlive the log.
//
// Entries are appended to segments. A segment stays after the log is compacted for as long as a
// snapshot names a blob in it, and the last few blobs of a sparse one move to a pack. The manifest
// lists both kinds, so that a missing file is noticed. docs/storage.md gives the format.
package journal

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
)

var (
	_ raft.LogStore          = (*Journal)(nil)
	_ raft.MonotonicLogStore = (*Journal)(nil)
)

// Journal is safe for concurrent use. Its locks are declared in the order in which they are taken.
type Journal struct {
	fs      disk.FS
	dir     string
	options Options
	handles handles
	clock   stopwatch

	watermarkFile disk.File // nil if it could not be made

	wakeWriter, wakeUpkeep chan struct{}
	wakeWatermark          chan struct{}
	stop, failed           chan struct{}
	background             sync.WaitGroup
	closeOnce              sync.Once

	collectMu iolock.Mutex // one collection at a time
	packMu    iolock.Mutex // one pack is written at a time
	appendMu  iolock.Mutex // keeps appends out of a truncation

	writeMu iolock.Mutex
	writer  writer

	upkeepMu iolock.Mutex // for sealing and preparing segments

	ballastMu iolock.Mutex
	ballast   atomic.Int64 // its size, or -1 if the system cannot reserve space

	manifestMu iolock.Mutex
	manifests  manifestFiles

	// reuse is held shared through each read, and exclusively to take files away.
	reuse iolock.Mutex

	mu          sync.Mutex // never held during I/O
	progress    sync.Cond  // synced or err has changed
	err         error
	first, last uint64 // of the log; both 0 if it is empty
	synced      uint64
	cache       cache
	segments    []*file // those with entries, in index order, without overlaps
	tail        *file   // takes the appends; nil before the first
	next        *file   // takes over from the tail once nextListed
	nextListed  bool
	packs       packSet
	dropped     []*file // cut out of the log, but maybe still in the manifest on disk
	spares      []spare // oldest first
	lastID      uint64
	mayLack     bool
	pins        int
	syncs       uint64
	written     int64
}

func newJournal(fs disk.FS, dir string, options Options) *Journal {
	j := &Journal{
		fs: fs, dir: dir, options: options.withDefaults(), clock: newStopwatch(),
		wakeWriter: make(chan struct{}, 1), wakeUpkeep: make(chan struct{}, 1), wakeWatermark: make(chan struct{}, 1),
		stop: make(chan struct{}), failed: make(chan struct{}),
	}
	j.progress.L = &j.mu
	return j
}

// Err returns the first write or sync error, which every later write returns too, or ErrClosed.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Failed is closed once a write or sync has failed.
func (j *Journal) Failed() <-chan struct{} { return j.failed }

// fail ends all writing. After a failed sync the kernel may have dropped the pages
// and report the next one as a success, so trying again would prove nothing.
func (j *Journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = fmt.Errorf("journal: %w", err)
		close(j.failed)
		j.progress.Broadcast()
	}
	return j.err
}

// CaughtUp durably clears Recovery.MayLack, once the node again has all that it ever confirmed.
func (j *Journal) CaughtUp() error {
	j.mu.Lock()
	j.mayLack = false
	j.mu.Unlock()
	return j.commit()
}

// Close syncs and seals the log, so that the next Open knows exactly where it ends.
func (j *Journal) Close() (err error) {
	j.closeOnce.Do(func() {
		close(j.stop)
		j.background.Wait()
		err = j.endWriting()

		j.collectMu.Lock()
		defer j.collectMu.Unlock()
		j.packMu.Lock()
		defer j.packMu.Unlock()
		j.closeFiles()
	})
	return err
}

func (j *Journal) endWriting() error {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	err := j.sealLog()
	if err == nil {
		j.mu.Lock()
		j.next = nil // Its loss would lose nothing, so it need not be listed.
		j.mu.Unlock()
		err = j.commit()
	}
	err = errors.Join(err, j.writer.close())

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = ErrClosed
	}
	j.progress.Broadcast()
	return err
}

// sealLog writes what is waiting and seals every segment. The caller holds appendMu and writeMu.
func (j *Journal) sealLog() error {
	if err := j.flushLocked(math.MaxUint64); err != nil {
		return err
	}
	if err := j.writer.close(); err != nil {
		return j.fail(err)
	}
	j.upkeepMu.Lock()
	defer j.upkeepMu.Unlock()
	j.mu.Lock()
	j.tail = nil
	j.mu.Unlock()
	_, err := j.sealFull()
	return err
}

func (j *Journal) closeFiles() {
	if j.watermarkFile != nil {
		_ = j.watermarkFile.Close()
	}
	j.manifestMu.Lock()
	j.manifests.close()
	j.manifestMu.Unlock()
	j.reuse.Lock()
	j.handles.shut()
	j.reuse.Unlock()
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
