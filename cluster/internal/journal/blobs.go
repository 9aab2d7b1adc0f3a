package journal

import (
	"cmp"
	"math"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// Blobs visits the live blobs of one snapshot, in any order and with repeats. It is called several
// times, and must fail if it could not visit them all: what it leaves out is taken for dead.
type Blobs func(visit func(fsm.Blob)) error

// sortWindow is how many blobs one pass puts in order, in twice as many slots of 16 bytes.
var sortWindow = 1 << 19

func compareBlobs(a, b fsm.Blob) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Compare(a.Size, b.Size)
}

func sortDistinct(blobs []fsm.Blob) []fsm.Blob {
	slices.SortFunc(blobs, compareBlobs)
	return slices.Compact(blobs)
}

// inOrder visits the wanted blobs sorted and without repeats, at most batchSize bytes at a time.
// It makes as many passes as it must to bound its memory. A batch is valid only during the call.
func (blobs Blobs) inOrder(wanted func(fsm.Blob) bool, batchSize int64, visit func([]fsm.Blob) error) error {
	var window []fsm.Blob
	for low, high := fsm.Address(0), fsm.Address(0); high != math.MaxUint64; low = high + 1 {
		window, high = window[:0], math.MaxUint64
		err := blobs(func(blob fsm.Blob) {
			if blob.At < low || blob.At > high || !wanted(blob) {
				return
			}
			if window = append(window, blob); len(window) < 2*sortWindow {
				return
			}
			if window = sortDistinct(window); len(window) > sortWindow {
				window = window[:sortWindow]
				high = window[sortWindow-1].At
			}
		})
		if err == nil {
			err = inBatches(sortDistinct(window), batchSize, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func inBatches(blobs []fsm.Blob, batchSize int64, visit func([]fsm.Blob) error) error {
	for len(blobs) > 0 {
		n, size := 1, int64(blobs[0].Size)
		for ; n < len(blobs) && size+int64(blobs[n].Size) <= batchSize; n++ {
			size += int64(blobs[n].Size)
		}
		if err := visit(blobs[:n:n]); err != nil {
			return err
		}
		blobs = blobs[n:]
	}
	return nil
}
