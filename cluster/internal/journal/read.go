package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/fsm"
)

// Queues and priorities interleave, so a page's blobs lie in strides. Reading across a gap costs less
// than a system call if the file is cached, and far less than a seek if it is not.
const (
	maxGap     = 32 << 10
	maxRunSize = fsm.MaxEntrySize
)

var runBuffers = sync.Pool{New: func() any { return new([maxRunSize]byte) }}

// Read returns a checked blob with its checksum, which fsm.Payload takes off.
// The bytes must not be changed. It fails with ErrGone or a *Damage.
func (j *Journal) Read(blob fsm.Blob) ([]byte, error) {
	var stored [1][]byte
	if err := j.ReadPage([]fsm.Blob{blob}, stored[:]); err != nil {
		return nil, err
	}
	if stored[0] == nil {
		return nil, ErrGone
	}
	return stored[0], nil
}

// ReadPage is Read for many blobs. One that is gone leaves nil. So does a damaged one,
// and the first *Damage is returned after the rest have been read.
func (j *Journal) ReadPage(blobs []fsm.Blob, stored [][]byte) error {
	if j.readCached(blobs, stored) {
		return nil
	}
	r := j.newReader()
	defer r.close()
	var first error
	err := r.readBlobs(blobs, stored, func(damage *Damage) {
		if first == nil {
			first = damage
		}
	})
	return cmp.Or(err, first)
}

// readCached leaves nil where the cache cannot help, and reports whether it always could.
func (j *Journal) readCached(blobs []fsm.Blob, stored [][]byte) (all bool) {
	j.mu.Lock()
	j.cache.unread = 0
	for i, blob := range blobs {
		stored[i] = nil
		start, end := blob.At.Offset(), blob.At.Offset()+int(min(blob.Size, fsm.MaxEntrySize))
		if cached := j.cache.from(blob.At.Index()); cached != nil && end <= len(cached[0].Data) {
			stored[i] = cached[0].Data[start:end:end]
		}
	}
	j.mu.Unlock()
	all = true
	for i, blob := range blobs {
		if !blob.Intact(stored[i]) {
			stored[i], all = nil, false
		}
	}
	return all
}

// request is a blob to be read into a slot of the result.
type request struct {
	fsm.Blob
	place
	slot int
}

func (q *request) end() int64 { return q.offset + int64(q.Size) }

// readBlobs fills the nil slots of stored from the disk.
func (r *reader) readBlobs(blobs []fsm.Blob, stored [][]byte, damaged func(*Damage)) error {
	requests, err := r.plan(blobs, stored, damaged)
	if err != nil {
		return err
	}
	runs := splitRuns(requests)
	if len(runs) > 1 && !r.uncached {
		for _, run := range runs { // Lets the disk work on all of them at once.
			if h, err := r.open(run[0].file); err == nil {
				h.Prefetch(run[0].offset, runSize(run))
			}
		}
	}
	for _, run := range runs {
		if err := r.readRun(run, stored, damaged); err != nil {
			return err
		}
	}
	return nil
}

// plan locates the blobs that are still wanted, and returns them in the order of the disk.
func (r *reader) plan(blobs []fsm.Blob, stored [][]byte, damaged func(*Damage)) ([]request, error) {
	requests := make([]request, 0, len(blobs))
	for slot, blob := range blobs {
		if err := checkBlob(blob); err != nil {
			return nil, err
		}
		if stored[slot] == nil {
			requests = append(requests, request{Blob: blob, slot: slot})
		}
	}
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(a.At, b.At) })
	located := requests[:0]
	for _, q := range requests {
		var err error
		if q.place, err = r.locate(q.Blob); err == nil {
			located = append(located, q)
		} else if err = blame(q.Blob, err, damaged); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(located, func(a, b request) int {
		return cmp.Or(cmp.Compare(a.file.id, b.file.id), cmp.Compare(a.offset, b.offset))
	})
	return located, nil
}

func checkBlob(blob fsm.Blob) error {
	if int64(blob.At.Offset())+int64(blob.Size) > fsm.MaxEntrySize {
		return fmt.Errorf("journal: no entry can hold %s", describeBlob(blob))
	}
	return nil
}

func describeBlob(blob fsm.Blob) string {
	return fmt.Sprintf("the %d bytes at offset %d of entry %d", blob.Size, blob.At.Offset(), blob.At.Index())
}

// blame reports err if it is damage, and returns it if it is about more than this blob.
func blame(blob fsm.Blob, err error, damaged func(*Damage)) error {
	if damage, ok := errors.AsType[*Damage](err); ok {
		damage.Blob = blob
		damaged(damage)
	} else if !errors.Is(err, ErrGone) {
		return err
	}
	return nil
}

// splitRuns groups requests that one read can serve.
func splitRuns(requests []request) (runs [][]request) {
	for len(requests) > 0 {
		n, start := 1, &requests[0]
		for n < len(requests) && requests[n].file.id == start.file.id &&
			requests[n].offset-requests[n-1].end() <= maxGap && requests[n].end()-start.offset <= maxRunSize {
			n++
		}
		runs, requests = append(runs, requests[:n]), requests[n:]
	}
	return runs
}

func runSize(run []request) (size int64) {
	for i := range run {
		size = max(size, run[i].end()-run[0].offset)
	}
	return size
}

func (r *reader) readRun(run []request, stored [][]byte, damaged func(*Damage)) error {
	data, err := r.gather(run)
	if err != nil && len(run) == 1 {
		return blame(run[0].Blob, err, damaged)
	}
	for i, q := range run {
		switch {
		case err != nil: // One bad sector should not cost its neighbours.
			if err := r.readRun(run[i:i+1], stored, damaged); err != nil {
				return err
			}
			continue
		case q.Intact(data[:q.Size]):
			stored[q.slot] = data[:q.Size:q.Size]
		default:
			_ = blame(q.Blob, r.j.damage(q.file, q.offset, describeBlob(q.Blob)+" fail their checksum"), damaged)
		}
		data = data[q.Size:]
	}
	return nil
}

// gather returns a run's blobs side by side, so that holding them does not hold the gaps.
func (r *reader) gather(run []request) ([]byte, error) {
	if len(run) == 1 {
		data := make([]byte, run[0].Size)
		return data, r.readThrough(run[0].file, data, run[0].offset)
	}
	buffer := runBuffers.Get().(*[maxRunSize]byte)
	defer runBuffers.Put(buffer)
	start := run[0].offset
	if err := r.readThrough(run[0].file, buffer[:runSize(run)], start); err != nil {
		return nil, err
	}
	parts := make([][]byte, len(run))
	for i, q := range run {
		parts[i] = buffer[q.offset-start : q.end()-start]
	}
	return bytes.Join(parts, nil), nil
}
