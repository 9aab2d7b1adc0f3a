package journal

import (
	"math"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// A write that grows a file must also sync the file system's own log, which doubles the cost of a
// small one. So a small write at the end of a file takes zeros along for its successors to replace.
const (
	smallWrite   = 64 << 10
	maxZerosSize = 1 << 20
)

// writer is what appends to the tail.
type writer struct {
	file      disk.File
	buffer    []byte
	offsets   []uint32
	witnessed bool // the last write with entries is followed by another
}

func (w *writer) close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// encode lays out a write that starts at offset, followed by its end mark and by zeros.
func (w *writer) encode(entries []raft.Log, length int, generation uint64, offset, zeros int64) []byte {
	marked := roundUp(int64(markSize + length))
	size := int(marked + disk.BlockSize + zeros)
	if size > len(w.buffer) {
		w.buffer = disk.Blocks(size + size/4)
	}
	b, at := w.buffer[:size], markSize
	putMark(b, writeMark, generation, offset, length)
	w.offsets = w.offsets[:0]
	for i := range entries {
		end := at + entrySize(&entries[i])
		putEntry(b[at:end], generation, &entries[i])
		w.offsets, at = append(w.offsets, uint32(offset)+uint32(at)), end
	}
	clear(b[at:])
	putMark(b[marked:], endMark, generation, offset+marked, 0)
	return b
}

// runWriter writes what Append leaves in the cache.
func (j *Journal) runWriter() {
	for {
		select {
		case <-j.stop:
			return
		case <-j.wakeWriter:
			_ = j.flush(math.MaxUint64) // The error sticks, and WaitSynced returns it.
		}
	}
}

func (j *Journal) flush(through uint64) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	return j.flushLocked(through)
}

func (j *Journal) flushLocked(through uint64) error {
	for {
		j.mu.Lock()
		waiting, err := j.cache.from(j.synced+1), j.err
		j.mu.Unlock()
		if err != nil || len(waiting) == 0 || waiting[0].Index > through {
			return err
		}
		if err := j.write(oneWrite(waiting)); err != nil {
			return j.fail(err)
		}
	}
}

// oneWrite returns as many entries as fit a write, and their size.
func oneWrite(waiting []raft.Log) (entries []raft.Log, length int) {
	for i := range waiting {
		size := entrySize(&waiting[i])
		if length+size > maxWriteSize {
			return waiting[:i], length
		}
		length += size
	}
	return waiting, length
}

// write appends and syncs. Only it changes the tail, so it may read that without mu.
func (j *Journal) write(entries []raft.Log, length int) error {
	j.clock.start(logWrite)
	defer j.clock.stop(logWrite)
	if j.tail == nil || (j.tail.end >= j.options.SegmentSize && len(entries) > 0) {
		if err := j.rotate(); err != nil {
			return err
		}
	}
	tail := j.tail
	end := tail.end + roundUp(int64(markSize+length))
	data := j.writer.encode(entries, length, tail.generation, tail.end, j.grow(tail, end))
	if _, err := j.writer.file.WriteAt(data, tail.end); err != nil {
		return err
	}
	j.writer.witnessed = len(entries) == 0
	if j.options.OnSync != nil && len(entries) > 0 {
		j.options.OnSync(j.clock.elapsed(logWrite))
	}
	j.raiseWatermark(watermark{tail.generation, end})
	j.advance(entries, end, tail.end+int64(len(data)))
	return nil
}

// grow makes room for a write that ends at end, and returns how many zeros it should take along.
func (j *Journal) grow(tail *file, end int64) (zeros int64) {
	growth := end + disk.BlockSize - tail.size
	if growth <= 0 {
		return 0
	}
	zeros = roundUp(min(max(tail.size, smallWrite), maxZerosSize, max(j.options.SegmentSize-end, 0)))
	if free := j.makeRoom(growth); end-tail.end > smallWrite || free < growth+4*zeros {
		return 0
	}
	return zeros
}

// advance publishes a write that has been synced.
func (j *Journal) advance(entries []raft.Log, end, size int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	tail, half := j.tail, j.options.SegmentSize/2
	if tail.end < half && end >= half {
		wake(j.wakeUpkeep)
	}
	if len(entries) > 0 {
		if tail.count == 0 {
			tail.first = entries[0].Index
			j.segments = append(j.segments, tail)
		}
		tail.offsets = append(tail.offsets, j.writer.offsets...)
		tail.count, tail.last = uint32(len(tail.offsets)), entries[len(entries)-1].Index
		j.synced = tail.last
		j.syncs++
		j.written += end - tail.end
		j.cache.shrink(j.options.CacheSize, j.synced)
		j.progress.Broadcast()
	}
	tail.end, tail.size = end, max(tail.size, size)
}

// rotate moves on to the next segment. Upkeep has usually prepared it, and will seal the last.
func (j *Journal) rotate() error {
	if err := j.writer.close(); err != nil {
		return err
	}
	if !j.takeNext() {
		j.upkeepMu.Lock()
		err := j.prepare()
		j.takeNext()
		j.upkeepMu.Unlock()
		if err != nil {
			return err
		}
	}
	wake(j.wakeUpkeep)
	mode := disk.Durable
	if j.options.Buffered {
		mode = disk.Write
	}
	file, err := j.fs.Open(j.path(j.tail), mode)
	if err != nil {
		return err
	}
	if j.writer.file = file; j.options.Buffered {
		j.writer.file = disk.SyncEachWrite(file)
	}
	return nil
}

func (j *Journal) takeNext() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.next == nil || !j.nextListed {
		return false
	}
	j.tail, j.next, j.nextListed = j.next, nil, false
	return true
}

// witness adds an empty write to an idle log. It proves that the write before it was synced,
// so that damage there is not taken for a power cut.
func (j *Journal) witness() {
	if !j.writeMu.TryLock() {
		return
	}
	defer j.writeMu.Unlock()
	if j.tail == nil || j.writer.witnessed || j.Err() != nil {
		return
	}
	if j.tail.end+2*disk.BlockSize > j.tail.size && j.freeSpace() < maxZerosSize {
		return
	}
	if err := j.write(nil, 0); err != nil {
		_ = j.fail(err)
	}
}
