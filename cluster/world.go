package cluster

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// world is all that a node touches outside its memory, and the sizes that tests shrink.
// Timers come from package time, which testing/synctest makes virtual.
type world struct {
	volume  datadir.Volume
	network link.Network
	now     func() time.Time // the time of day

	snapshotEvery int64 // bytes of log
	trail         int64 // bytes of log kept behind a snapshot
	segmentSize   int64
	scrubRest     time.Duration
	diskPatience  time.Duration
}

// adjustWorld is replaced in builds for fault tests.
var adjustWorld = func(*Config) error { return nil }

func (w *world) complete() {
	w.volume.FS, w.volume.Medium = cmp.Or(w.volume.FS, disk.OS), cmp.Or(w.volume.Medium, stable.Bolt)
	if w.network == nil {
		w.network = link.DialTCP
	}
	if w.now == nil {
		w.now = time.Now
	}
	w.snapshotEvery, w.trail = cmp.Or(w.snapshotEvery, 64<<20), cmp.Or(w.trail, 32<<20)
	w.scrubRest, w.diskPatience = cmp.Or(w.scrubRest, 30*time.Second), cmp.Or(w.diskPatience, 3*time.Second)
}
