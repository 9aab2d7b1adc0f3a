package journal

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// BenchmarkStoreLogs collects as it goes, so that segments are reused as they are in a node.
func BenchmarkStoreLogs(b *testing.B) {
	for _, size := range []int{1 << 10, 32 << 10, 512 << 10} {
		for _, buffered := range []bool{false, true} {
			b.Run(fmt.Sprintf("size=%d/buffered=%v", size, buffered), func(b *testing.B) {
				j, _ := open(b, disk.OS, b.TempDir(), Options{Buffered: buffered})
				e := newEntry(0, 1, size)
				logs, perSnapshot := logsOf(e), uint64(64<<20/roundUp(int64(size+1)))
				b.SetBytes(int64(size))
				for b.Loop() {
					logs[0].Index++
					if must(b, j.StoreLogs(logs)); logs[0].Index%perSnapshot == 0 {
						must(b, j.DeleteRange(1, logs[0].Index-1))
						must(b, j.Collect(b.Context(), logs[0].Index, contents{}.visit))
					}
				}
			})
		}
	}
}

// BenchmarkDeep measures a journal that holds 1,000,000 blobs of 1 KiB in ten priorities.
func BenchmarkDeep(b *testing.B) {
	const entries, perEntry, priorities = 2000, 500, 10
	dir, options := b.TempDir(), Options{}
	j, _ := open(b, disk.OS, dir, options)
	e := newEntry(0, 1, slices.Repeat([]int{1024}, perEntry)...)
	for e.Index = 1; e.Index <= entries; e.Index++ {
		must(b, j.StoreLog(&e.Log))
	}
	options.SnapshotIndex = entries - 200
	must(b, j.DeleteRange(1, options.SnapshotIndex))
	var byPriority Blobs = func(visit func(fsm.Blob)) error {
		for priority := range priorities {
			for n := priority; n < entries*perEntry; n += priorities {
				blob := e.blobs[n%perEntry]
				visit(fsm.Blob{At: fsm.NewAddress(uint64(1+n/perEntry), blob.At.Offset()), Size: blob.Size})
			}
		}
		return nil
	}
	b.Run("open", func(sub *testing.B) {
		for sub.Loop() {
			kill(j)
			j, _ = open(b, disk.OS, dir, options)
		}
	})
	b.Run("collect", func(b *testing.B) {
		for b.Loop() {
			must(b, j.Collect(b.Context(), options.SnapshotIndex, byPriority))
		}
	})
	drain := func(b *testing.B) {
		page, stored := make([]fsm.Blob, 0, 250), make([][]byte, 250)
		_ = byPriority(func(blob fsm.Blob) {
			if page = append(page, blob); len(page) == cap(page) {
				must(b, j.ReadPage(page, stored))
				page = page[:0]
			}
		})
	}
	b.Run("drain evicted", func(b *testing.B) {
		for b.Loop() {
			for _, path := range glob(b, dir, segmentSuffix) {
				file, err := disk.OS.Open(path, disk.Read)
				must(b, err)
				file.Evict(0, maxSegmentBytes)
				must(b, file.Close())
			}
			drain(b)
		}
	})
	b.Run("drain cached", func(b *testing.B) {
		for b.Loop() {
			drain(b)
		}
	})
}
