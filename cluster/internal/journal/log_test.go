package journal

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLifeCycleOnTheRealDisk(t *testing.T) {
	for _, buffered := range []bool{false, true} {
		t.Run(fmt.Sprint("buffered=", buffered), func(t *testing.T) {
			dir, options := t.TempDir(), Options{SegmentSize: 64 << 10, CacheSize: 1, Buffered: buffered}
			j, recovery := open(t, disk.OS, dir, options)
			if !recovery.Fresh || recovery.MayLack {
				t.Fatalf("a new journal gave %+v", recovery)
			}
			entries := fill(t, j, 40, 100, 3000, 2000)
			checkLog(t, j, entries)
			must(t, j.DeleteRange(38, 40))
			must(t, j.DeleteRange(1, 30))
			live := contents{}
			for _, e := range entries[:37] {
				live.add(e, e.blobs[0])
			}
			must(t, j.Collect(t.Context(), 30, live.visit))
			if _, err := j.Read(entries[0].blobs[1]); !errors.Is(err, ErrGone) {
				t.Fatalf("a collected blob gave %v", err)
			}
			entries = append(entries[30:37], fill(t, j, 40, 5000)...)
			kill(j)

			j, recovery = open(t, disk.OS, dir, options)
			if recovery.Fresh || recovery.MayLack {
				t.Fatalf("a kill gave %+v", recovery)
			}
			checkLog(t, j, entries)
			live.check(t, j)
		})
	}
}

func TestEntriesKeepEveryField(t *testing.T) {
	dir := t.TempDir()
	j, _ := open(t, quick, dir, Options{})
	entries := []entry{
		{Log: raft.Log{Index: 7, Term: 2, Type: raft.LogNoop}},
		{Log: raft.Log{Index: 8, Term: 3, Type: raft.LogConfiguration, Data: []byte("members"), Extensions: []byte("more")}},
	}
	for index := range uint64(6) { // More than one write can take.
		entries = append(entries, newEntry(9+index, 3, fsm.MaxEntrySize-checksumSize))
	}
	must(t, j.StoreLogs(logsOf(entries...)))
	must(t, j.Close())
	j, _ = open(t, quick, dir, Options{})
	checkLog(t, j, entries)
	largest := entries[len(entries)-1]
	contents{largest.blobs[0]: largest.Data}.check(t, j)
}

func TestBadRequestsAreRefusedAndHarmless(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	entries := fill(t, j, 3, 10)
	_, readErr := j.Read(fsm.Blob{At: fsm.NewAddress(1, 5), Size: 1 << 31})
	for name, err := range map[string]error{
		"gap":             j.StoreLog(&raft.Log{Index: 5}),
		"overwrite":       j.StoreLog(&raft.Log{Index: 3}),
		"gap in a batch":  j.StoreLogs([]*raft.Log{{Index: 4}, {Index: 6}}),
		"oversized entry": j.StoreLog(&raft.Log{Index: 4, Data: make([]byte, fsm.MaxEntrySize+1)}),
		"hole":            j.DeleteRange(2, 2),
		"oversized blob":  readErr,
		"damaged import":  j.Import(entries[0].blobs, [][]byte{make([]byte, 14)}),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	checkLog(t, j, append(entries, fill(t, j, 1, 10)...))
}

func TestAFreshJournalIsSmallButPrepared(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), Options{manualUpkeep: true})
	fill(t, j, 1, 100)
	if size := j.Stats().DiskBytes; size > 128<<10 {
		t.Fatalf("one entry takes %d bytes", size)
	}
	grew := 0
	for range 1000 {
		before := j.Stats().DiskBytes
		if fill(t, j, 1, 100); j.Stats().DiskBytes != before {
			grew++
		}
	}
	if grew > 10 {
		t.Fatalf("%d of 1000 small writes grew the file", grew)
	}
}

func TestTrailCountsPadding(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	fill(t, j, 50, 10)
	must(t, j.DeleteRange(1, 5))
	stats := j.Stats()
	if stats.WrittenBytes != 50*disk.BlockSize || stats.LogBytes != 45*disk.BlockSize || stats.Syncs != 50 {
		t.Fatalf("got %+v", stats)
	}
	if some, all := j.Trail(20*disk.BlockSize), j.Trail(1<<30); some != 20 || all != 45 {
		t.Fatalf("trails of %d and %d entries, want 20 and 45", some, all)
	}
}

func TestAClosedJournalSaysSo(t *testing.T) {
	j, _ := open(t, quick, t.TempDir(), small)
	entries := fill(t, j, 3, 5000)
	must(t, j.Close())
	_, readErr := j.Read(entries[0].blobs[0])
	for i, err := range []error{
		readErr, j.StoreLog(&raft.Log{Index: 4}), j.WaitSynced(context.Background(), 4), j.DeleteRange(1, 1),
		j.Collect(t.Context(), 3, contents{}.visit), j.Import(entries[0].blobs, [][]byte{entries[0].Data}),
	} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}
