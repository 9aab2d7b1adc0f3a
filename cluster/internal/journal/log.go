package journal

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
)

// IsMonotonic tells Raft that the log can have no gaps. An empty one may start anywhere.
func (*Journal) IsMonotonic() bool { return true }

// FirstIndex returns the index of the oldest entry, or 0 if there is none.
func (j *Journal) FirstIndex() (uint64, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.first, nil
}

// LastIndex returns the index of the newest entry, synced or not, or 0 if there is none.
func (j *Journal) LastIndex() (uint64, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last, nil
}

// GetLog fills log, whose Data must not be changed. It fails with a *Damage, or with
// raft.ErrLogNotFound, which Raft recognises only if it is not wrapped.
func (j *Journal) GetLog(index uint64, log *raft.Log) error {
	j.mu.Lock()
	inLog, cached := j.inLog(index), j.cache.from(index)
	if inLog && cached != nil {
		*log = cached[0]
	} else if inLog {
		j.cache.unread = 0
	}
	j.mu.Unlock()
	switch {
	case !inLog:
		return raft.ErrLogNotFound
	case cached != nil:
		return nil
	}
	r := j.newReader()
	defer r.close()
	_, err := r.entry(index, log, nil)
	return err
}

func (j *Journal) inLog(index uint64) bool { return index != 0 && j.first <= index && index <= j.last }

// StoreLog is StoreLogs for one entry.
func (j *Journal) StoreLog(log *raft.Log) error { return j.StoreLogs([]*raft.Log{log}) }

// StoreLogs appends entries and returns once they are synced. It keeps each Data, which must never
// change again, and counts its capacity against the cache.
func (j *Journal) StoreLogs(logs []*raft.Log) error {
	if _, err := j.enqueue(logs); err != nil || len(logs) == 0 {
		return err
	}
	return j.flush(logs[len(logs)-1].Index)
}

// Append is StoreLogs without the wait, unless the disk is a whole cache behind.
// The entries can be read at once.
func (j *Journal) Append(logs []*raft.Log) error {
	overfull, err := j.enqueue(logs)
	if err != nil || len(logs) == 0 {
		return err
	}
	if overfull {
		return j.flush(logs[len(logs)-1].Index)
	}
	wake(j.wakeWriter)
	return nil
}

func (j *Journal) enqueue(logs []*raft.Log) (overfull bool, err error) {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil || len(logs) == 0 {
		return false, j.err
	}
	if err := checkEntries(logs, j.last); err != nil {
		return false, err
	}
	if j.first == 0 {
		j.first, j.synced = logs[0].Index, logs[0].Index-1
		j.cutSegments(j.synced)
	}
	for _, log := range logs {
		j.cache.add(log)
		j.last = log.Index
	}
	j.cache.shrink(j.options.CacheSize, j.synced)
	return j.cache.bytes > max(j.options.CacheSize, maxWriteSize), nil
}

func checkEntries(logs []*raft.Log, last uint64) error {
	for _, log := range logs {
		switch {
		case log.Index == 0 || log.Index > maxIndex:
			return fmt.Errorf("journal: index %d is out of range", log.Index)
		case last != 0 && log.Index != last+1:
			return fmt.Errorf("journal: entry %d cannot follow entry %d", log.Index, last)
		case len(log.Data) > fsm.MaxEntrySize || len(log.Extensions) > maxExtensionsSize:
			return fmt.Errorf("journal: entry %d has %d bytes and %d of extensions, and the limits are %d and %d",
				log.Index, len(log.Data), len(log.Extensions), fsm.MaxEntrySize, maxExtensionsSize)
		}
		last = log.Index
	}
	return nil
}

// Synced returns the index up to which the log is durable.
func (j *Journal) Synced() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.synced
}

// WaitSynced waits until the log is durable up to index, or can no longer become so.
func (j *Journal) WaitSynced(ctx context.Context, index uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.synced < index && ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.progress.Broadcast()
		})()
	}
	for j.synced < index {
		if j.err != nil {
			return j.err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		j.progress.Wait()
	}
	return nil
}

// DeleteRange durably removes the head of the log, its tail or all of it, both bounds included.
// Unless it is only the tail, the entries' blobs stay until they are collected, or until
// entries with the same indexes are appended.
func (j *Journal) DeleteRange(from, to uint64) error {
	j.mu.Lock()
	untouched := j.first == 0 || from > to || to < j.first || from > j.last
	head := !untouched && from <= j.first && to < j.last
	if head {
		j.first = to + 1
	}
	j.mu.Unlock()
	switch {
	case untouched:
		return j.Err()
	case head:
		return j.commit()
	}
	return j.truncate(from, to)
}

// truncate never writes over an entry. It ends the segment, and records in the manifest
// how much of it counts, so that nothing it removed can come back.
func (j *Journal) truncate(from, to uint64) error {
	j.appendMu.Lock()
	defer j.appendMu.Unlock()
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	if err := j.sealLog(); err != nil {
		return err
	}
	if err := j.removeEntries(from, to); err != nil {
		return err
	}
	return j.commit()
}

func (j *Journal) removeEntries(from, to uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case from <= j.first && to >= j.last:
		j.first, j.last, j.cache = 0, 0, cache{}
	case from <= j.first: // An append came in between.
		j.first = max(j.first, to+1)
	case to >= j.last:
		j.last = min(j.last, from-1)
		j.synced = j.last
		j.cache.cut(j.last)
		j.cutSegments(j.last)
	default:
		return fmt.Errorf("journal: cannot delete %d to %d from the middle of %d to %d", from, to, j.first, j.last)
	}
	return nil
}

// cutSegments forgets the entries after last. All segments are sealed, and the caller holds mu.
func (j *Journal) cutSegments(last uint64) {
	for n := len(j.segments) - 1; n >= 0 && j.segments[n].last > last; n-- {
		if segment := j.segments[n]; segment.first <= last {
			segment.last = last
		} else {
			j.segments, j.dropped = j.segments[:n], append(j.dropped, segment)
			wake(j.wakeUpkeep)
		}
	}
}
