package journal

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/fsm"
)

func openFaulty(t *testing.T, options Options) (*Journal, *faulty.FS) {
	fs, err := faulty.New(t.TempDir())
	must(t, err)
	j, _ := open(t, fs, t.TempDir(), options)
	t.Cleanup(func() { fs.Set(faulty.Faults{}) })
	return j, fs
}

func fillDisk(t *testing.T, fs *faulty.FS, dir string, free int64) {
	const plenty = 1 << 40
	fs.Set(faulty.Faults{Capacity: plenty})
	space, err := fs.Space(dir)
	must(t, err)
	fs.Set(faulty.Faults{Capacity: plenty - space.Free + free})
}

func TestAFailedSyncSticks(t *testing.T) {
	j, fs := openFaulty(t, small)
	entries := fill(t, j, 2, 5000)
	fs.Set(faulty.Faults{FailSyncs: true})
	must(t, j.Append(logsOf(newEntry(3, 1, 10))))
	<-j.Failed()
	fs.Set(faulty.Faults{})
	for i, err := range []error{
		j.WaitSynced(t.Context(), 3), j.StoreLogs(logsOf(newEntry(4, 1, 10))), j.DeleteRange(3, 3), j.CaughtUp(), j.Err(),
	} {
		if !errors.Is(err, syscall.EIO) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	if j.Synced() != 2 {
		t.Fatalf("synced to %d", j.Synced())
	}
	contents{entries[0].blobs[0]: entries[0].Data}.check(t, j)
}

func TestAHungSyncIsVisibleAndBlocksNoReader(t *testing.T) {
	j, fs := openFaulty(t, small)
	entries := fill(t, j, 3, 5000)
	fs.Set(faulty.Faults{HangSyncs: true})
	entries = append(entries, newEntry(4, 1, 9000), newEntry(5, 1, 9000))
	must(t, j.Append(logsOf(entries[3])))
	eventually(t, "the sync hangs", func() bool { return fs.Hung() == 1 && j.Stuck() > 0 })
	must(t, j.Append(logsOf(entries[4])))
	checkLog(t, j, entries)

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := j.WaitSynced(ctx, 4); !errors.Is(err, context.Canceled) || j.Synced() != 3 {
		t.Fatalf("got %v, synced to %d", err, j.Synced())
	}
	fs.Set(faulty.Faults{})
	must(t, j.WaitSynced(t.Context(), 5))
	eventually(t, "nothing is stuck", func() bool { return j.Stuck() == 0 })
	if size := j.Stats().CacheBytes; size > small.CacheSize {
		t.Fatalf("the cache holds %d bytes", size)
	}
}

func TestCollectionWaitsForAReadButAppendsDoNot(t *testing.T) {
	j, fs := openFaulty(t, small)
	old := fill(t, j, 20, 5000)[0]
	must(t, j.DeleteRange(1, 19))
	fs.Set(faulty.Faults{HangReads: true})
	read, collected := make(chan error), make(chan error)
	go func() {
		_, err := j.Read(old.blobs[0])
		read <- err
	}()
	eventually(t, "the read hangs", func() bool { return fs.Hung() == 1 })
	go func() { collected <- j.Collect(t.Context(), 19, contents{}.visit) }()
	eventually(t, "the collection waits", func() bool {
		free := j.reuse.TryRLock()
		if free {
			j.reuse.RUnlock()
		}
		return !free
	})
	recent := fill(t, j, 20, 100)[19]
	contents{recent.blobs[0]: recent.Data}.check(t, j)
	fs.Set(faulty.Faults{})
	must(t, errors.Join(<-read, <-collected))
	if _, err := j.Read(old.blobs[0]); !errors.Is(err, ErrGone) {
		t.Fatalf("got %v", err)
	}
}

func TestAFullDiskCanBeEmptied(t *testing.T) {
	j, fs := openFaulty(t, small)
	live := contents{}
	for _, e := range fill(t, j, 100, 500, 3000) {
		if e.Index > 8 { // Only the first segment dies whole.
			live.add(e, e.blobs[0])
		}
	}
	before := j.Stats().DiskBytes
	fillDisk(t, fs, j.dir, 0)
	extra := newEntry(500, 1, 10)
	if err := j.Import(extra.blobs, [][]byte{extra.Data}); !disk.IsFull(err) || j.Err() != nil {
		t.Fatalf("an import gave %v, and left %v", err, j.Err())
	}
	kill(j)

	j, _ = open(t, fs, j.dir, small)
	compact(t, j, live)
	live.check(t, j)
	if after := j.Stats().DiskBytes; after > before/3 {
		t.Fatalf("%d of %d bytes are left", after, before)
	}
	checkLog(t, j, fill(t, j, 20, 100))
}

func TestAppendsGoOnWhenAnotherProgramFillsTheDisk(t *testing.T) {
	j, fs := openFaulty(t, Options{SegmentSize: 1 << 20, manualUpkeep: true})
	entries := fill(t, j, 1, 100)
	j.tendBallast()
	fillDisk(t, fs, j.dir, 0)
	checkLog(t, j, append(entries, fill(t, j, 200, 100)...))

	fs.Set(faulty.Faults{})
	if j.tendBallast(); len(glob(t, j.dir, ballastName)) != 1 {
		t.Fatal("the ballast did not come back with the room")
	}
}

func TestAnUnreadableFileIsDamageUntilItIsHealed(t *testing.T) {
	j, fs := openFaulty(t, small)
	e := fill(t, j, 20, 2000, 2000)[0]
	path, _ := whereIs(t, j, e.blobs[0])
	fs.Set(faulty.Faults{FailReads: true, Match: path})
	stored := make([][]byte, 2)
	if damage := asDamage(t, j.ReadPage(e.blobs, stored)); !slices.Contains(e.blobs, damage.Blob) || damage.Path != path {
		t.Fatalf("got %+v", damage)
	}
	healed := contents{}
	healed.add(e, e.blobs...)
	must(t, healed.fetchInto(j)([]fsm.Blob{e.blobs[1], e.blobs[0], e.blobs[1]}))
	healed.check(t, j)
}
