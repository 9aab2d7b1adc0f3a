package journal

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

const (
	upkeepInterval = time.Second
	// Spares cover the segments that a busy node fills between two snapshots. An idle one keeps one.
	maxSpares     = 16
	spareLifetime = 15 * time.Second
)

// spare is a dead segment that waits to be written over.
type spare struct {
	id    uint64
	size  int64
	since time.Time
}

// runUpkeep does, off the path of appends, whatever they need not wait for.
func (j *Journal) runUpkeep() {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var syncs uint64
	for {
		select {
		case <-j.stop:
			return
		case <-j.wakeUpkeep:
			// A lasting error has failed the journal. Anything else is tried again when it is needed.
			_ = j.upkeep()
		case <-ticker.C:
			j.mu.Lock()
			idle := syncs == j.syncs
			syncs = j.syncs
			j.mu.Unlock()
			if idle {
				j.witness()
			}
			j.trimSpares(1, spareLifetime)
		}
	}
}

func (j *Journal) upkeep() error {
	if err := j.tendSegments(); err != nil {
		return err
	}
	j.mu.Lock()
	dropped := j.dropped
	j.dropped = nil
	j.mu.Unlock()
	return j.release(dropped)
}

func (j *Journal) tendSegments() error {
	j.upkeepMu.Lock()
	defer j.upkeepMu.Unlock()
	sealed, err := j.sealFull()
	if err == nil && sealed {
		err = j.commit()
	}
	// Waiting for half a segment gives collection the time to provide a spare.
	j.mu.Lock()
	due := j.tail != nil && j.tail.end >= j.options.SegmentSize/2
	j.mu.Unlock()
	if err == nil && due {
		err = j.prepare()
	}
	return err
}

// sealFull seals every segment but the tail, in memory. The caller holds upkeepMu.
func (j *Journal) sealFull() (sealed bool, err error) {
	j.mu.Lock()
	full := slices.DeleteFunc(slices.Clone(j.segments), func(f *file) bool { return f.is(isSealed) || f == j.tail })
	err = j.err
	j.mu.Unlock()
	for i := 0; err == nil && i < len(full); i++ {
		err = j.seal(full[i])
	}
	return len(full) > 0, err
}

// seal gives a segment its index. Where there is no room for one, it is scanned when it is needed.
func (j *Journal) seal(segment *file) error {
	j.mu.Lock()
	f := *segment
	j.mu.Unlock()
	size, err := j.writeIndex(&f)
	if err != nil && !disk.IsFull(err) {
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	segment.flags |= isSealed
	if err == nil {
		segment.flags |= isIndexed
		segment.size, segment.offsets = size, nil
	}
	return nil
}

func (j *Journal) writeIndex(f *file) (size int64, err error) {
	out, err := j.fs.Open(j.path(f), disk.Write)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	index := encodeIndex(f)
	used := f.indexAt() + int64(len(index))
	size = max(f.size, used)
	// Each restart ends a segment early, and many of them should not fill the disk.
	if used < size/2 {
		if err := out.Truncate(used); err != nil {
			return 0, err
		}
		size = used
	}
	return size, disk.WriteSynced(out, index, f.indexAt())
}

// prepare sees to it that an empty segment is listed as the next. The caller holds upkeepMu.
func (j *Journal) prepare() error {
	j.mu.Lock()
	ready, err := j.next != nil, j.err
	j.mu.Unlock()
	if ready || err != nil {
		return err
	}
	next := &file{generation: newGeneration(), size: disk.BlockSize}
	block := make([]byte, disk.BlockSize)
	putMark(block, endMark, next.generation, 0, 0)
	if reused, ok := j.takeSpare(); ok {
		next.id = reused.id
		err = j.overwrite(next, block)
	} else {
		next.id = j.newID()
		err = j.createFile(next, block)
	}
	if err != nil {
		return err
	}
	j.mu.Lock()
	j.next = next
	j.mu.Unlock()
	if err := j.commit(); err != nil {
		return err
	}
	j.mu.Lock()
	j.nextListed = true
	j.mu.Unlock()
	return nil
}

func (j *Journal) overwrite(f *file, block []byte) error {
	out, err := j.fs.Open(j.path(f), disk.Write)
	if err != nil {
		return err
	}
	size, err := out.Size()
	f.size = max(size, disk.BlockSize)
	err = errors.Join(err, disk.WriteSynced(out, block, 0))
	out.Evict(0, size)
	if err == nil && size == 0 { // Somebody deleted the spare, so its name is new.
		err = j.fs.SyncDir(j.dir)
	}
	if err = errors.Join(err, out.Close()); err != nil && !disk.IsFull(err) {
		return j.fail(err)
	}
	return err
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
	space, _ := j.fs.Space(j.dir)
	j.trimSpares(int(min(max(space.Free/(8*j.options.SegmentSize), 1), maxSpares)), 0)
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
