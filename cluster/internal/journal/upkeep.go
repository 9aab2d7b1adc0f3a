package journal

import (
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

const upkeepInterval = time.Second

// runUpkeep does, off the path of appends, whatever they need not wait for.
func (j *Journal) runUpkeep() {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	j.tendBallast()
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
			j.tendBallast()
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
