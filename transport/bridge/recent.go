package bridge

import (
	"encoding/binary"
	"hash/maphash"
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// keptIDs is how many of the newest ids are always remembered.
const keptIDs = 32_768

// recentIDs keeps a topic's message from live subscribers when it comes a second time, by another way through a mesh.
// What is stored has the broker's own detection of duplicates.
type recentIDs struct {
	mu           sync.Mutex
	newer, older map[fsm.DuplicateID]struct{}
	claimed      map[fsm.DuplicateID]chan struct{} // nil until somebody waits
}

var topicSeed = maphash.MakeSeed()

func topicKey(id fsm.DuplicateID, topic message.Destination) fsm.DuplicateID {
	binary.LittleEndian.PutUint64(id[8:], maphash.String(topicSeed, topic.Name))
	return id
}

// claim reports whether id is new. The caller then has to settle it. While another link has it unsettled, claim
// returns a channel to wait on: to skip the message at once would let the next one overtake it.
func (r *recentIDs) claim(id fsm.DuplicateID) (isNew bool, settled <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if waiting, taken := r.claimed[id]; taken {
		if waiting == nil {
			waiting = make(chan struct{})
			r.claimed[id] = waiting
		}
		return false, waiting
	}
	_, isNewer := r.newer[id]
	if _, isOlder := r.older[id]; isNewer || isOlder {
		return false, nil
	}
	if r.claimed == nil {
		r.claimed = map[fsm.DuplicateID]chan struct{}{}
	}
	r.claimed[id] = nil
	return true, nil
}

// settle ends claims. A message that was not stored is new again.
func (r *recentIDs) settle(stored bool, ids ...fsm.DuplicateID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if waiting := r.claimed[id]; waiting != nil {
			close(waiting)
		}
		if delete(r.claimed, id); !stored {
			continue
		}
		if r.newer == nil || len(r.newer) == keptIDs {
			r.newer, r.older = map[fsm.DuplicateID]struct{}{}, r.newer
		}
		r.newer[id] = struct{}{}
	}
}
