package journal

import "testing"

func TestTheCacheReachesBackAsFarAsReadersAsk(t *testing.T) {
	const limit, blobSize = 3 * leastReach, 512 << 10
	j, _ := open(t, quick, t.TempDir(), Options{CacheSize: limit, manualUpkeep: true})
	write := func(bytes int) []entry { return fill(t, j, bytes/blobSize, blobSize) }
	wantCached := func(least, most int64) {
		t.Helper()
		if got := j.Stats().CacheBytes; got < least || got > most {
			t.Fatalf("the cache holds %d KiB, want %d to %d", got>>10, least>>10, most>>10)
		}
	}
	oldest := write(limit)[0]
	wantCached(leastReach/2, leastReach)
	for range 3 {
		_, err := j.Read(oldest.blobs[0])
		must(t, err)
	}
	write(limit)
	wantCached(2*leastReach, limit)
}

func TestAReachThatNobodyUsesIsGivenUp(t *testing.T) {
	var c cache
	c.missed(leastReach)
	e := newEntry(1, 1, 512<<10)
	for range 4000 {
		e.Index++
		c.add(&e.Log)
		c.shrink(4*leastReach, e.Index)
	}
	if c.bytes > leastReach {
		t.Errorf("the cache still holds %d KiB", c.bytes>>10)
	}
}
