// Package memdisk is a disk in memory. It hangs, fails and fills up on request, and a power cut loses or tears
// what was not synced. Only syncs take time, which is that of package time.
package memdisk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	sectorSize      = 512 // is written whole or not at all
	defaultCapacity = 1 << 40
)

// Faults is what is wrong with a disk. The zero value is a healthy one.
type Faults struct {
	FailSyncs bool
	HangSyncs bool // until the fault is lifted
	// Suffix limits FailSyncs to the files that have it.
	Suffix string
	// Capacity, unless 0, is the size of the volume.
	Capacity int64
}

// Disk outlives the processes that use it. Directories are durable at once.
type Disk struct {
	syncTime time.Duration

	mu       sync.Mutex
	changed  sync.Cond // the faults have, or a process has ended
	faults   Faults
	files    map[string]*inode
	dirs     map[string]bool
	unsynced []nameChange // oldest first
}

// nameChange is a creation, removal or renaming. It holds what its paths named before, or nil.
type nameChange map[string]*inode

// New returns an empty disk, on which a sync takes about that long, and now and then far longer.
func New(syncTime time.Duration) *Disk {
	d := &Disk{syncTime: syncTime, files: map[string]*inode{}, dirs: map[string]bool{}}
	d.changed.L = &d.mu
	return d
}

func (d *Disk) awaitSync() {
	spread := d.syncTime
	if rand.N(50) == 0 {
		spread *= 30
	}
	time.Sleep(d.syncTime/2 + rand.N(spread+1))
}

// Set replaces the faults.
func (d *Disk) Set(faults Faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = faults
	d.changed.Broadcast()
}

// Used returns the bytes that the files take.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (size int64) {
	for _, n := range d.files {
		size += n.footprint()
	}
	return size
}

// PowerCut loses all that was not synced. With a source of tears it keeps a random part: any of a write's sectors,
// either size of a file, and any changes to names that do not depend on lost ones. No process may be using the disk.
func (d *Disk) PowerCut(tears *rand.Rand) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := map[string]bool{}
	for _, change := range slices.Backward(d.unsynced) {
		keep := tears != nil && tears.IntN(2) == 0
		for path := range change {
			keep = keep || kept[path]
		}
		for path, old := range change {
			if kept[path] = keep; !keep {
				d.name(path, old)
			}
		}
	}
	d.unsynced = nil
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		d.files[path].losePower(tears)
	}
}

func (d *Disk) name(path string, n *inode) {
	if d.files[path] = n; n == nil {
		delete(d.files, path)
	}
}

// rename gives each path its file, or none, in one step.
func (d *Disk) rename(names nameChange) {
	before := nameChange{}
	for path, n := range names {
		before[path] = d.files[path]
		d.name(path, n)
	}
	d.unsynced = append(d.unsynced, before)
}

func (d *Disk) syncNames(dir string) {
	d.unsynced = slices.DeleteFunc(d.unsynced, func(change nameChange) bool {
		for path := range change {
			if filepath.Dir(path) == dir {
				return true
			}
		}
		return false
	})
}

// Image is a copy of files, by path.
type Image map[string][]byte

// Copy returns the files under dir as they read now, synced or not.
func (d *Disk) Copy(dir string) Image {
	d.mu.Lock()
	defer d.mu.Unlock()
	image := Image{}
	for path, n := range d.files {
		if strings.HasPrefix(path, dir+"/") {
			image[path] = bytes.Clone(n.data)
		}
	}
	return image
}

// Restore durably replaces all that is under dir by what the image has there. No process may be using the disk.
func (d *Disk) Restore(dir string, image Image) {
	d.mu.Lock()
	defer d.mu.Unlock()
	within := func(path string) bool { return strings.HasPrefix(path, dir+"/") }
	d.unsynced = nil
	maps.DeleteFunc(d.files, func(path string, _ *inode) bool { return within(path) })
	for path, data := range image {
		if within(path) {
			d.files[path] = newInode(data)
			d.makeDir(filepath.Dir(path))
		}
	}
}

// Rot flips bits wherever a file holds text, even under a running process. It returns how many places there were.
func (d *Disk) Rot(text []byte) (places int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rotten := bytes.Clone(text)
	rotten[0] ^= 1
	for _, n := range d.files {
		if count := bytes.Count(n.data, text); count > 0 {
			places += count
			n.data, n.durable = bytes.ReplaceAll(n.data, text, rotten), bytes.ReplaceAll(n.durable, text, rotten)
		}
	}
	return places
}

// Holds reports whether any file holds text.
func (d *Disk) Holds(text []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.files {
		if bytes.Contains(n.data, text) {
			return true
		}
	}
	return false
}
