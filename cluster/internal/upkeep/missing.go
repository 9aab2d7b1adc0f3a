package upkeep

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/fsm"
)

// searchDuty keeps the search of the state, for blobs that a read found gone, to a tenth of the time.
const searchDuty = 10

func (h *Healer) inNoFile(blob fsm.Blob) *journal.Damage {
	return &journal.Damage{
		Path: filepath.Join(h.group.Dir.Path, datadir.JournalName), Blob: blob,
		Reason: fmt.Sprintf("no file holds a waiting message of entry %d", blob.At.Index()),
	}
}

// findMissing reports each blob of the snapshot that is in no file, as when the journal is older than the snapshot.
func (h *Healer) findMissing() (found bool, err error) {
	dir := h.group.Dir
	index := dir.Snapshots.Current().Index
	if index != 0 {
		err = dir.Journal.Missing(index, dir.Snapshots.BlobsAt(index), func(blobs []fsm.Blob) error {
			if dir.Snapshots.Current().Index != index {
				return snapshots.ErrReplaced // They may have been collected since.
			}
			for _, blob := range blobs {
				found = true
				h.Report(h.inNoFile(blob))
			}
			return nil
		})
	}
	h.complete.Store(!found && (err == nil || h.complete.Load()))
	if errors.Is(err, snapshots.ErrReplaced) {
		err = nil
	}
	return found, err
}

// liveButGone returns damage if the state still needs one of the blobs that a read did not find.
// Most such blobs were consumed and collected. So once the journal is known to be complete, the search is rationed.
func (h *Healer) liveButGone(gone []fsm.Blob) *journal.Damage {
	start := time.Now()
	h.mu.Lock()
	rationed := h.complete.Load() && start.Before(h.nextSearch)
	h.mu.Unlock()
	if len(gone) == 0 || rationed {
		return nil
	}
	if live := h.live(gone); len(live) > 0 {
		h.complete.Store(false)
		return h.inNoFile(live[0])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nextSearch = start.Add(searchDuty * time.Since(start))
	return nil
}
