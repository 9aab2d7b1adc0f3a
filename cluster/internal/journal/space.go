package journal

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

const (
	// Spares cover the segments that a busy node fills between two snapshots. An idle one keeps one.
	maxSpares     = 16
	spareLifetime = 15 * time.Second

	// The ballast holds space that is given up when another program fills the disk, so that the node
	// can still store the acknowledgements and the snapshot which free more.
	ballastName = "ballast"
)

// spare is a dead segment that waits to be written over.
type spare struct {
	id    uint64
	size  int64
	since time.Time
}

// takeSpare takes the newest, so that those which are not needed grow old.
func (j *Journal) takeSpare() (s spare, ok bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n := len(j.spares) - 1; n >= 0 {
		s, ok, j.spares = j.spares[n], true, j.spares[:n]
	}
	return s, ok
}

// release reuses or deletes files that have left the lists in memory.
func (j *Journal) release(files []*file) error {
	if len(files) == 0 {
		return nil
	}
	if err := j.commit(); err != nil {
		return err
	}
	j.reuse.Lock()
	for _, f := range files {
		j.handles.forget(f)
	}
	j.reuse.Unlock()
	return j.recycle(files)
}

// recycle disposes of files that the manifest does not list and nobody reads.
func (j *Journal) recycle(files []*file) error {
	var failures []error
	for _, f := range files {
		if f.is(isPack) || f.size > maxSegmentBytes {
			failures = append(failures, j.remove(f))
			continue
		}
		j.mu.Lock()
		j.spares = append(j.spares, spare{id: f.id, size: f.size, since: time.Now()})
		j.mu.Unlock()
	}
	// Spares count against the free-space reserve, so they may take only a small share of what is left.
	j.trimSpares(int(min(max(j.freeSpace()/(8*j.options.SegmentSize), 1), maxSpares)), 0)
	return errors.Join(failures...)
}

// trimSpares deletes the spares of at least that age, but for the newest few.
func (j *Journal) trimSpares(keep int, age time.Duration) {
	for {
		j.mu.Lock()
		if len(j.spares) <= keep || time.Since(j.spares[0].since) < age {
			j.mu.Unlock()
			return
		}
		oldest := j.spares[0]
		j.spares = j.spares[1:]
		j.mu.Unlock()
		_ = j.remove(&file{id: oldest.id}) // The next Open finds it again.
	}
}

func (j *Journal) remove(f *file) error {
	if err := j.fs.Remove(j.path(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// freeSpace takes a volume that cannot tell for a roomy one.
func (j *Journal) freeSpace() int64 {
	space, err := j.fs.Space(j.dir)
	if err != nil {
		return math.MaxInt64
	}
	return space.Free
}

// makeRoom gives up the spares and the ballast if size more bytes would barely fit, and returns the free space.
func (j *Journal) makeRoom(size int64) (free int64) {
	if free = j.freeSpace(); free >= size+j.options.SegmentSize/16 {
		return free
	}
	j.trimSpares(0, 0)
	j.ballastMu.Lock()
	defer j.ballastMu.Unlock()
	j.dropBallast()
	return j.freeSpace()
}

func (j *Journal) dropBallast() {
	_ = j.fs.Remove(filepath.Join(j.dir, ballastName))
	j.ballast.Store(0)
}

// tendBallast drops the ballast on a full disk, and makes it when there is plenty of room.
func (j *Journal) tendBallast() {
	size := j.options.SegmentSize
	if j.makeRoom(0) < 8*size || j.ballast.Load() != 0 {
		return
	}
	j.ballastMu.Lock()
	defer j.ballastMu.Unlock()
	ballast, err := j.fs.Open(filepath.Join(j.dir, ballastName), disk.Write)
	if err != nil {
		return
	}
	switch err := errors.Join(ballast.Reserve(size), ballast.Close()); {
	case err == nil:
		j.ballast.Store(size)
	case errors.Is(err, errors.ErrUnsupported):
		j.ballast.Store(-1)
	default:
		j.dropBallast()
	}
}
