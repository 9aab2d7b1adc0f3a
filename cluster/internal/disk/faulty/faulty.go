// Package faulty is a disk for tests. It works on real files, fails, hangs and fills up on request,
// and keeps a ledger of how to undo whatever was not synced, so that PowerCut can lose or tear it.
//
// The ledger is a directory on the same volume as the files. It outlives the process, so a test can
// kill a real node and only then decide whether the machine lost power too. Nothing is really synced.
package faulty

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// ErrCrashed is the result of every operation after a crash.
var ErrCrashed = errors.New("the machine has crashed")

// Faults is what is wrong with a disk. The zero value is a healthy one.
type Faults struct {
	// Match limits the failures, hangs and delays to the paths that contain it.
	Match      string `json:"match"`
	FailSyncs  bool   `json:"fail_syncs"`
	FailWrites bool   `json:"fail_writes"`
	FailReads  bool   `json:"fail_reads"`
	// Operations that hang go on when the fault is lifted.
	HangSyncs       bool `json:"hang_syncs"`
	HangReads       bool `json:"hang_reads"`
	SyncDelayMillis int  `json:"sync_delay_ms"`
	// Capacity, unless 0, is the size of the volume, which holds the directories used so far.
	Capacity int64 `json:"capacity"`
	// CrashAt, unless 0, crashes the machine in place of the Nth operation from now that changes anything.
	CrashAt int `json:"crash_at"`
	// SkipSyncs reports success for syncs without doing them, to show that a test can notice.
	SkipSyncs bool `json:"skip_syncs"`
}

// FS is a disk.FS. It must be the only user of its ledger.
type FS struct {
	control *control // nil unless attached

	mu      sync.Mutex // held through each change, so that the ledger has them in order
	ledger  *ledger
	faults  Faults
	changes int // since the faults were set
	crashed bool
	hung    int
	dirs    map[string]bool
}

// New returns a healthy disk that keeps its ledger in dir, and takes over what is unsynced there.
func New(dir string) (*FS, error) {
	l, err := openLedger(dir)
	if err != nil {
		return nil, err
	}
	return &FS{ledger: l, dirs: map[string]bool{}}, nil
}

// Set replaces the faults.
func (f *FS) Set(faults Faults) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults, f.changes = faults, 0
}

// Crash makes every operation fail from now on, as if the process had been killed.
func (f *FS) Crash() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = true
}

// Crashed reports whether Crash was called or Faults.CrashAt was reached.
func (f *FS) Crashed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashed
}

// Hung returns how many operations are hanging.
func (f *FS) Hung() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hung
}

type operation int

const (
	looking operation = iota
	reading
	writing
	syncing
)

// do runs an operation under the lock, unless a fault stands in its way.
func (f *FS) do(op operation, path string, run func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	faults := f.await(op, path)
	if op >= writing && !f.crashed {
		f.changes++
		if f.crashed = f.changes == f.faults.CrashAt; f.crashed && f.control != nil {
			killSelf()
		}
	}
	switch {
	case f.crashed:
		return ErrCrashed
	case op == syncing && faults.FailSyncs:
		return &fs.PathError{Op: "sync", Path: path, Err: syscall.EIO}
	case op == writing && faults.FailWrites:
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EIO}
	case op == reading && faults.FailReads:
		return &fs.PathError{Op: "read", Path: path, Err: syscall.EIO}
	case op == syncing && faults.SkipSyncs:
		return nil
	}
	return run()
}

// await sits out delays and hangs, and returns the faults that apply then.
func (f *FS) await(op operation, path string) Faults {
	faults := f.current(path)
	if op == syncing && faults.SyncDelayMillis > 0 {
		f.pause(time.Duration(faults.SyncDelayMillis) * time.Millisecond)
	}
	for !f.crashed && (op == syncing && faults.HangSyncs || op == reading && faults.HangReads) {
		f.hung++
		f.pause(2 * time.Millisecond)
		f.hung--
		faults = f.current(path)
	}
	return faults
}

func (f *FS) pause(duration time.Duration) {
	f.mu.Unlock()
	defer f.mu.Lock()
	time.Sleep(duration)
}

func (f *FS) current(path string) Faults {
	if faults, changed := f.control.poll(); changed {
		f.faults, f.changes = faults, 0
	}
	if !strings.Contains(path, f.faults.Match) {
		return Faults{}
	}
	return f.faults
}

// Open implements disk.FS.
func (f *FS) Open(path string, mode disk.Mode) (disk.File, error) {
	op, opened := looking, &file{fs: f, path: path, aligned: mode == disk.Durable}
	if _, err := os.Lstat(path); mode == disk.Create || mode == disk.Write && err != nil {
		op = writing
	}
	if err := f.do(op, path, func() error { return opened.open(mode) }); err != nil {
		return nil, err
	}
	if mode == disk.Durable {
		return disk.SyncEachWrite(opened), nil
	}
	return opened, nil
}

// Remove implements disk.FS. Removing a directory is durable at once.
func (f *FS) Remove(path string) error {
	return f.do(writing, path, func() error {
		return f.ledger.changeNames(func() error { return os.Remove(path) }, path)
	})
}

// Rename implements disk.FS. Renaming a directory is durable at once.
func (f *FS) Rename(from, to string) error {
	return f.do(writing, to, func() error {
		return f.ledger.changeNames(func() error { return os.Rename(from, to) }, from, to)
	})
}

// MakeDir implements disk.FS.
func (f *FS) MakeDir(dir string) error {
	return f.do(looking, dir, func() error {
		f.dirs[filepath.Clean(dir)] = true
		return os.MkdirAll(dir, 0o700)
	})
}

// SyncDir implements disk.FS.
func (f *FS) SyncDir(dir string) error {
	return f.do(syncing, dir, func() error { return f.ledger.syncNames(dir) })
}

// List implements disk.FS.
func (f *FS) List(dir string) (infos []disk.Info, err error) {
	err = f.do(looking, dir, func() error {
		infos, err = disk.OS.List(dir)
		return err
	})
	return infos, err
}

// Lock implements disk.FS.
func (f *FS) Lock(dir string) (io.Closer, error) { return disk.OS.Lock(dir) }

// Space implements disk.FS.
func (f *FS) Space(dir string) (space disk.Space, err error) {
	err = f.do(looking, dir, func() error {
		if f.faults.Capacity == 0 {
			space, err = disk.OS.Space(dir)
			return err
		}
		space = disk.Space{Free: f.free(), Total: f.faults.Capacity}
		return nil
	})
	return space, err
}

func (f *FS) free() int64 {
	free := f.faults.Capacity
	for dir := range f.dirs {
		infos, _ := disk.OS.List(dir)
		for _, info := range infos {
			if !info.IsDir {
				free -= info.Size
			}
		}
	}
	return max(free, 0)
}
