package journal

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
)

func TestDiskFollowsLiveData(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, quick, dir, small)
	live := contents{}
	for range 60 {
		entries := fill(t, j, 24, 40, 3000)
		for i := 0; i < len(entries); i += 8 { // A straggler in each segment.
			live.add(entries[i], entries[i].blobs[0])
		}
		must(t, j.DeleteRange(1, j.Synced()-1))
		must(t, j.Collect(t.Context(), j.Synced(), live.visit))
		if stats := j.Stats(); stats.DiskBytes > 10*small.SegmentSize || stats.Packs > 2*maxSmallPacks {
			t.Fatalf("got %+v", stats)
		}
	}
	live.check(t, j)
	if made := j.lastID; made > 90 { // About 70 are packs. Without reuse, 180 more would be segments.
		t.Fatalf("%d files were made", made)
	}
	compact(t, j, nil)
	j.trimSpares(1, 0)
	if stats := j.Stats(); stats.Segments+stats.Packs > 0 || len(glob(t, dir, "")) > 5 {
		t.Fatalf("after draining: %+v in %v", stats, glob(t, dir, ""))
	}
}

func TestSharedBodiesCountOnce(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	live := contents{}
	for _, e := range fill(t, j, 16, 200, 3000) {
		if live.add(e, e.blobs[0]); e.Index > 8 {
			live.add(e, e.blobs[1])
		}
	}
	must(t, j.DeleteRange(1, 16))
	must(t, j.Collect(t.Context(), 16, func(visit func(fsm.Blob)) error {
		for range 100 {
			_ = live.visit(visit)
		}
		return nil
	}))
	if stats := j.Stats(); stats.Segments != 1 || stats.Packs != 1 {
		t.Fatalf("the sparse segment, and only that, should be a pack: %+v", stats)
	}
	live.check(t, j)
}

func TestNothingIsCollectedWhenPinnedOrInDoubt(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	all := contents{}
	for _, e := range fill(t, j, 20, 100) {
		all.add(e, e.blobs...)
	}
	must(t, j.Collect(t.Context(), 20, contents{}.visit)) // They are still in the log.
	must(t, j.DeleteRange(1, 20))
	must(t, j.Collect(t.Context(), 7, contents{}.visit)) // They reach past the snapshot.

	unreadable := errors.New("unreadable snapshot")
	if err := j.Collect(t.Context(), 20, func(func(fsm.Blob)) error { return unreadable }); !errors.Is(err, unreadable) {
		t.Fatalf("got %v", err)
	}
	var release func()
	err := j.Collect(t.Context(), 20, func(func(fsm.Blob)) error { release = j.Pin(); return nil })
	if again := j.Collect(t.Context(), 20, contents{}.visit); !errors.Is(err, ErrPinned) || !errors.Is(again, ErrPinned) {
		t.Fatalf("got %v and %v", err, again)
	}
	all.check(t, j)
	release()
	release()
	if must(t, j.Collect(t.Context(), 20, contents{}.visit)); j.Stats().Segments != 0 {
		t.Fatal("nothing was collected after the release")
	}
}

func TestDamageIsNeitherCopiedNorForgotten(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	entries, live := fill(t, j, 20, 400), contents{}
	for _, e := range entries {
		live.add(e, e.blobs...)
	}
	bad := entries[2].blobs[0]
	path, offset := whereIs(t, j, bad)
	flip(t, path, offset+50)
	scrub := func() (found []Damage) {
		read, err := j.Scrub(t.Context(), live.visit, 1<<30, func(d *Damage) { found = append(found, *d) })
		if must(t, err); read < int64(bad.Size) {
			t.Errorf("the scrub has read only %d bytes", read)
		}
		return found
	}
	if found := scrub(); len(found) != 2 || found[0].Index != 3 || found[1].Blob != bad {
		t.Fatalf("the scrub found %v", found)
	}
	_ = asDamage(t, j.GetLog(3, new(raft.Log)))

	must(t, j.DeleteRange(1, 20))
	_ = asDamage(t, j.Collect(t.Context(), 20, live.visit))
	if _, err := j.Read(bad); asDamage(t, err).Blob != bad || j.Stats().Segments != 1 {
		t.Fatalf("got %v, %+v", err, j.Stats())
	}
	must(t, live.fetchInto(j)([]fsm.Blob{bad}))
	if found := scrub(); len(found) > 0 {
		t.Fatalf("after healing: %v", found)
	}
	if must(t, j.Collect(t.Context(), 20, live.visit)); j.Stats().Segments != 0 {
		t.Fatal("the damaged segment stayed")
	}
	live.check(t, j)
}

func TestMissingIsSortedAndResumes(t *testing.T) {
	shrinkSortWindow(t)
	dir, options := t.TempDir(), small
	options.SegmentSize = 1 << 20
	j, _ := open(t, quick, dir, options)
	live := contents{}
	for index := range uint64(100) {
		e := newEntry(index+1, 1, 10, 10, 10, 10, 10, 10)
		live.add(e, e.blobs...)
	}
	fill(t, j, 10, 10, 10, 10, 10, 10, 10)
	var fetched []fsm.Blob
	interrupted := errors.New("interrupted")
	for done := false; !done; {
		batches := 0
		err := j.Missing(5, live.visit, func(blobs []fsm.Blob) error {
			if batches++; batches > 20 {
				return interrupted
			}
			fetched = append(fetched, blobs...)
			return live.fetchInto(j)(blobs)
		})
		if done = err == nil; !done && !errors.Is(err, interrupted) {
			t.Fatal(err)
		}
		kill(j)
		j, _ = open(t, quick, dir, options)
	}
	if want := sortDistinct(live.list())[5*6:]; !slices.Equal(fetched, want) {
		t.Fatalf("fetched %d blobs, want each of %d once and in order", len(fetched), len(want))
	}
	// One pack with several index pages takes the place of the many small ones.
	must(t, j.DeleteRange(1, 10))
	if must(t, j.Collect(t.Context(), 100, live.visit)); j.Stats().Packs != 1 {
		t.Fatalf("got %+v", j.Stats())
	}
	live.check(t, j)
}

func TestAStridedPageTakesFewReads(t *testing.T) {
	counter := &counting{FS: quick}
	j, _ := open(t, counter, t.TempDir(), Options{CacheSize: 200 << 10, manualUpkeep: true})
	page, recent := contents{}, contents{}
	for _, e := range fill(t, j, 30, slices.Repeat([]int{1024}, 100)...) {
		for i := 0; i < len(e.blobs); i += 10 {
			if page.add(e, e.blobs[i]); e.Index == 30 {
				recent.add(e, e.blobs[i])
			}
		}
	}
	counter.reads.Store(0)
	if recent.check(t, j); counter.reads.Load() != 0 {
		t.Fatal("the newest entry was read from the disk")
	}
	if page.check(t, j); counter.reads.Load() > 4 {
		t.Fatalf("%d reads for %d blobs in 3 MiB", counter.reads.Load(), len(page))
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	counter := &counting{FS: quick}
	j, _ := open(t, counter, t.TempDir(), Options{SegmentSize: 1, CacheSize: 1, manualUpkeep: true})
	all := contents{}
	for _, e := range fill(t, j, maxOpenFiles+30, 10) {
		all.add(e, e.blobs...)
	}
	if all.check(t, j); counter.open.Load() > maxOpenFiles {
		t.Fatalf("%d files are open", counter.open.Load())
	}
	if must(t, j.Close()); counter.open.Load() != 0 {
		t.Fatalf("%d files stay open", counter.open.Load())
	}
}

// Every entry has the same layout, so a read from a reused segment would pass its checksum.
func TestReadsRaceWithCollectionAndReuse(t *testing.T) {
	options := small
	options.manualUpkeep = false
	j, _ := open(t, quick, t.TempDir(), options)
	at := func(index uint64) entry { return newEntry(index, 1, 50, 2000) }
	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	var collections atomic.Int64
	repeat := func(step func()) {
		group.Go(func() {
			for ctx.Err() == nil && !t.Failed() {
				step()
			}
		})
	}
	must(t, j.StoreLogs(logsOf(at(1))))
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 0))
		repeat(func() {
			synced := j.Synced()
			e := at(synced - random.Uint64N(min(synced, 60)))
			for i, blob := range e.blobs {
				got, err := j.Read(blob)
				if mayBeGone := i > 0 || e.Index%5 != 0; !bytes.Equal(got, e.stored(blob)) && (!mayBeGone || !errors.Is(err, ErrGone)) {
					t.Errorf("%s: %d bytes, %v", describeBlob(blob), len(got), err)
				}
			}
		})
	}
	repeat(func() {
		index := j.Synced()
		err := errors.Join(j.DeleteRange(1, index-1), j.Collect(t.Context(), index, func(visit func(fsm.Blob)) error {
			for i := uint64(5); i <= index; i += 5 {
				visit(fsm.Blob{At: fsm.NewAddress(i, 0), Size: 50 + checksumSize})
			}
			return nil
		}))
		if collections.Add(1); err != nil {
			t.Error(err)
		}
	})
	defer group.Wait()
	defer stop()
	for index := uint64(2); !t.Failed() && (index < 1500 || collections.Load() < 50); index++ {
		must(t, j.StoreLogs(logsOf(at(index))))
	}
}
