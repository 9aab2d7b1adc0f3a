package iolock

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimePassesForThoseWhoWaitInTheOrderOfAsking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		var holders sync.WaitGroup
		began, writes := time.Now(), []bool{false, false, true, true, false, false}
		admitted := make([]int, len(writes))
		for i, write := range writes {
			lock, unlock := m.RLock, m.RUnlock
			if write {
				lock, unlock = m.Lock, m.Unlock
			}
			holders.Go(func() {
				lock()
				defer unlock()
				admitted[i] = int(time.Since(began).Seconds())
				time.Sleep(time.Second)
			})
			synctest.Wait()
		}
		if m.TryLock() || m.TryRLock() {
			t.Error("a try has jumped the queue")
		}
		holders.Wait()
		if want := []int{0, 0, 1, 2, 3, 3}; !slices.Equal(admitted, want) {
			t.Errorf("admitted after %v seconds, want %v", admitted, want)
		}
		if !m.TryRLock() || m.TryLock() {
			t.Error("a free lock must admit a reader, and then no writer")
		}
		if m.RUnlock(); !m.TryLock() || m.TryRLock() {
			t.Error("a free lock must admit a writer, and then no reader")
		}
	})
}
