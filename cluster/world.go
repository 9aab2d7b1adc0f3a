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
	firstRules    bool // a cluster is founded on those
}

// adjustWorld is replaced in builds for fault tests.
var adjustWorld = func(*Config) error { return nil }

// adoptHost puts a simulated machine in the place of the real one.
func (c *Config) adoptHost() {
	if h, w := c.Host, &c.world; h != nil {
		w.volume, w.network, w.now, w.firstRules = datadir.Volume{FS: h.FS, Medium: h.Medium}, h.Network, h.Now, h.FirstRules
		c.shrinkLog(h.LogSize)
	}
}

// shrinkLog makes size bytes of log enough for a snapshot, so that light traffic keeps compaction busy.
func (c *Config) shrinkLog(size int64) {
	if w := &c.world; size != 0 {
		w.snapshotEvery, w.trail, w.segmentSize, c.CacheSize = size, size/2, size/2, size/8
		w.scrubRest = time.Second
	}
}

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
