package machine

import (
	"sort"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

const (
	maxMoments = 2048
	// When the timeline is thinned, no gap grows beyond this share of its distance from the present.
	coarseness = 32
)

// Timeline remembers when entries were made and how many messages came before them, to say how far a standby is behind.
// It is exact for recent entries and for those that were asked about, and coarser for older ones. Its memory is bounded.
type Timeline struct {
	mu      sync.Mutex
	moments []moment
	stored  uint64            // messages so far
	asked   map[string]uint64 // by member, the entry that it last held
}

type moment struct {
	index  uint64
	time   int64  // in Unix milliseconds
	before uint64 // messages
}

func (t *Timeline) add(index uint64, time int64, messages uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moments = append(t.moments, moment{index, time, t.stored})
	if t.stored += messages; len(t.moments) >= maxMoments {
		t.thin(index)
	}
}

func (t *Timeline) thin(now uint64) {
	kept := t.moments[:1]
	for _, m := range t.moments[1:] {
		previous := kept[len(kept)-1].index
		keep := (m.index-previous)*coarseness >= now-m.index
		for _, held := range t.asked {
			keep = keep || previous <= held && held < m.index
		}
		if keep {
			kept = append(kept, m)
		}
	}
	t.moments = kept
}

func (t *Timeline) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moments, t.asked = nil, nil
}

// Since returns when the first entry after held was made, or the zero time if there is none, and how many messages were stored
// from there on. Of what came before this node's last snapshot or start it knows nothing.
func (t *Timeline) Since(member string, held uint64) (oldest time.Time, messages uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.asked == nil || len(t.asked) > 2*membership.Max {
		t.asked = map[string]uint64{}
	}
	t.asked[member] = held
	i := sort.Search(len(t.moments), func(i int) bool { return t.moments[i].index > held })
	if i == len(t.moments) {
		return time.Time{}, 0
	}
	return time.UnixMilli(t.moments[i].time), t.stored - t.moments[i].before
}
