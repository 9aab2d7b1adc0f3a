package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

const fetchBatch = 8<<20 - packHeaderSize

// Missing hands fetch the blobs that the journal lacks: sorted, distinct, and at most 8 MiB at a
// time. fetch may call Import. Whatever was imported is not missing after a restart either.
//
// The journal's own entries count only up to committed. A later one may come from a deposed
// leader, and hold a different blob, with a valid checksum, at the same address.
func (j *Journal) Missing(committed uint64, blobs Blobs, fetch func([]fsm.Blob) error) error {
	if err := j.flush(committed); err != nil {
		return err
	}
	return j.missing(committed, blobs, fetch)
}

func (j *Journal) missing(committed uint64, blobs Blobs, fetch func([]fsm.Blob) error) error {
	files := j.catalog()
	notInLog := func(blob fsm.Blob) bool {
		return blob.At.Index() > committed || files.segment(blob.At.Index()) == nil
	}
	return blobs.inOrder(notInLog, fetchBatch, func(batch []fsm.Blob) error {
		lacking, err := j.notInPacks(batch)
		if err != nil || len(lacking) == 0 {
			return err
		}
		return fetch(lacking)
	})
}

func (j *Journal) notInPacks(blobs []fsm.Blob) (lacking []fsm.Blob, err error) {
	r := j.newReader()
	defer r.close()
	for _, blob := range blobs {
		if _, err := r.locateInPacks(blob); err != nil {
			if _, damaged := errors.AsType[*Damage](err); !damaged && !errors.Is(err, ErrGone) {
				return nil, err
			}
			lacking = append(lacking, blob)
		}
	}
	return lacking, nil
}

// Import checks and durably stores committed blobs, as Read returns them, in place of any copy that
// the journal has. Each call makes a file, so pass megabytes. A full disk does not harm the journal.
func (j *Journal) Import(blobs []fsm.Blob, stored [][]byte) error {
	if len(blobs) != len(stored) {
		return fmt.Errorf("journal: %d blobs came with %d contents", len(blobs), len(stored))
	}
	order, size := make([]int, len(blobs)), int64(packHeaderSize)
	for i, blob := range blobs {
		if checkBlob(blob) != nil || blob.At.Index() > maxIndex || !blob.Intact(stored[i]) {
			return fmt.Errorf("journal: %s arrived damaged", describeBlob(blob))
		}
		order[i], size = i, size+int64(blob.Size)+recordSize+1
	}
	slices.SortFunc(order, func(a, b int) int { return compareBlobs(blobs[a], blobs[b]) })
	order = slices.CompactFunc(order, func(a, b int) bool { return blobs[a] == blobs[b] })

	builder := packBuilder{data: make([]byte, 0, min(size, 2*j.packSize()))}
	for n, i := range order {
		if builder.add(blobs[i], stored[i]); builder.size() <= j.packSize() && n < len(order)-1 {
			continue
		}
		if err := j.writePack(&builder); err != nil {
			return err
		}
		j.uncache(blobs[i].At.Index())
	}
	return nil
}

// uncache keeps entries that were never committed from hiding what has been imported.
func (j *Journal) uncache(through uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cache.shrink(0, min(through, j.synced))
}
