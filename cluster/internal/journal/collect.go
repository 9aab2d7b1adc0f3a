package journal

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// A file is rewritten once less than one part in sparseRatio is live.
	sparseRatio = 4
	// Packs under that share of their full size are merged once there are this many.
	maxSmallPacks = 8

	copyBatch = 1 << 20
)

// Pin holds collection off until release is called, so that all that can be read now stays readable.
func (j *Journal) Pin() (release func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pins++
	return sync.OnceFunc(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.pins--
	})
}

// Collect frees what neither the log nor the durable snapshot at snapshotIndex needs, and moves the
// live blobs of sparse files into packs. Call it after the log has been compacted.
//
// It returns ErrPinned if a Pin stopped it, and the first *Damage if it had to leave a file for a
// blob that it could not copy. Neither those nor a full disk harm the journal.
func (j *Journal) Collect(ctx context.Context, snapshotIndex uint64, blobs Blobs) error {
	j.collectMu.Lock()
	defer j.collectMu.Unlock()
	if err := j.mayCollect(ctx); err != nil {
		return err
	}
	usages, err := j.mark(snapshotIndex, blobs)
	if err != nil {
		return err
	}
	dead, sparse := j.choose(usages)
	if err := j.retire(dead); err != nil || len(sparse) == 0 {
		return err
	}
	return j.rewrite(ctx, sparse, blobs)
}

func (j *Journal) mayCollect(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.err != nil:
		return j.err
	case j.pins > 0:
		return ErrPinned
	}
	return ctx.Err()
}

func (j *Journal) choose(usages []*usage) (dead, sparse []*file) {
	var small []*file
	for _, u := range usages {
		f, size := u.file, u.file.size
		if f.is(isPack) {
			size = f.end - packHeaderSize // A copy would need its index too.
		}
		switch {
		case u.bytes == 0:
			dead = append(dead, f)
		case u.liveBytes()*sparseRatio < size:
			sparse = append(sparse, f)
		case f.is(isPack) && size*sparseRatio < j.packSize():
			small = append(small, f)
		}
	}
	if len(small) >= maxSmallPacks {
		sparse = append(sparse, small...)
	}
	return dead, sparse
}

// retire takes files out of the journal. They may be copies from a catalog.
func (j *Journal) retire(files []*file) error {
	if len(files) == 0 {
		return nil
	}
	doomed := make(map[uint64]bool, len(files))
	for _, f := range files {
		doomed[f.generation] = true
	}
	var removed []*file
	remove := func(f *file) bool {
		if doomed[f.generation] {
			removed = append(removed, f)
		}
		return doomed[f.generation]
	}

	// A reader that saw the old packs must also see the segments that the new ones replace.
	j.reuse.Lock()
	j.mu.Lock()
	pinned := j.pins > 0
	if !pinned {
		j.segments = slices.DeleteFunc(j.segments, remove)
		j.packs = newPackSet(slices.DeleteFunc(slices.Clone(j.packs.all), remove))
	}
	j.mu.Unlock()
	j.reuse.Unlock()
	if pinned {
		return ErrPinned
	}
	return j.release(removed)
}

// rewriter copies the live blobs of sparse files into packs, in address order.
type rewriter struct {
	j       *Journal
	victims map[uint64]*file // by generation, until they are retired or have to stay
	builder packBuilder
	limit   int64
	damage  error // the first
}

func (j *Journal) rewrite(ctx context.Context, sparse []*file, blobs Blobs) error {
	w := rewriter{j: j, victims: map[uint64]*file{}}
	var spans catalog
	var packs []*file
	for _, f := range sparse {
		w.victims[f.generation] = f
		if f.is(isPack) {
			packs = append(packs, f)
		} else {
			spans.segments = append(spans.segments, f)
		}
	}
	spans.packs = newPackSet(packs)
	w.setLimit()
	inVictim := func(blob fsm.Blob) bool {
		return spans.segment(blob.At.Index()) != nil || len(spans.packs.covering(blob.At)) > 0
	}
	err := blobs.inOrder(inVictim, copyBatch, func(batch []fsm.Blob) error {
		if err := j.mayCollect(ctx); err != nil {
			return err
		}
		return w.copy(batch)
	})
	if err == nil {
		err = w.flush(math.MaxUint64)
	}
	if err != nil {
		return err
	}
	return w.damage
}

// setLimit shrinks packs on a nearly full disk, where each must free the room for the next.
func (w *rewriter) setLimit() {
	full := w.j.packSize()
	w.limit = min(full, max(w.j.freeSpace()/4, full/sparseRatio))
}

func (w *rewriter) copy(batch []fsm.Blob) error {
	batch, stored, err := w.read(batch)
	for i := 0; err == nil && i < len(batch); i++ {
		if stored[i] == nil {
			continue
		}
		if w.builder.add(batch[i], stored[i]); w.builder.size() >= w.limit {
			err = w.flush(batch[i].At)
		}
	}
	return err
}

// read returns those of the blobs that a victim holds.
func (w *rewriter) read(batch []fsm.Blob) (held []fsm.Blob, stored [][]byte, err error) {
	r := w.j.newReader()
	defer r.close()
	for _, blob := range batch {
		if at, err := r.locate(blob); err != nil || w.victims[at.file.generation] != nil {
			held = append(held, blob)
		}
	}
	stored = make([][]byte, len(held))
	var lost []*Damage
	err = r.readBlobs(held, stored, func(damage *Damage) { lost = append(lost, damage) })
	for _, damage := range lost {
		w.spare(damage)
	}
	return held, stored, err
}

// spare keeps the files that may hold a damaged blob, so that it stays damage until it is healed.
func (w *rewriter) spare(damage *Damage) {
	if w.damage == nil {
		w.damage = damage
	}
	for generation, f := range w.victims {
		if low, high := f.span(); low <= damage.Blob.At && damage.Blob.At <= high {
			delete(w.victims, generation)
		}
	}
}

// flush writes the pack, and retires the victims that hold nothing beyond the address copied.
func (w *rewriter) flush(copied fsm.Address) error {
	if err := w.j.writePack(&w.builder); err != nil {
		return err
	}
	var done []*file
	for generation, f := range w.victims {
		if _, high := f.span(); high <= copied {
			done = append(done, f)
			delete(w.victims, generation)
		}
	}
	err := w.j.retire(done)
	w.setLimit()
	return err
}
