package journal

import "testing"

func TestACacheThatNobodyReadsGivesUpItsMemory(t *testing.T) {
	const limit, blobSize = 2 * leastReach, 512 << 10
	j, _ := open(t, quick, t.TempDir(), Options{CacheSize: limit, manualUpkeep: true})
	write := func(bytes int, wantCached int64) entry {
		t.Helper()
		entries := fill(t, j, bytes/blobSize, blobSize)
		if got := j.Stats().CacheBytes; got > wantCached || got < wantCached*3/4 {
			t.Fatalf("the cache holds %d KiB, want about %d", got>>10, wantCached>>10)
		}
		return entries[len(entries)-1]
	}
	write(limit, limit)
	newest := write(2*reachPatience*limit, leastReach)
	_, err := j.Read(newest.blobs[0])
	must(t, err)
	write(limit, limit)
}
