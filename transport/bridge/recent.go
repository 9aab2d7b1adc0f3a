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
}

var topicSeed = maphash.MakeSeed()

func topicKey(id fsm.DuplicateID, topic message.Destination) fsm.DuplicateID {
	binary.LittleEndian.PutUint64(id[8:], maphash.String(topicSeed, topic.Name))
	return id
}

func (r *recentIDs) contains(id fsm.DuplicateID) bool {
	_, isNewer := r.newer[id]
	_, isOlder := r.older[id]
	return isNewer || isOlder
}

func (r *recentIDs) has(id fsm.DuplicateID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.contains(id)
}

// add reports whether id is new.
func (r *recentIDs) add(id fsm.DuplicateID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.contains(id) {
		return false
	}
	if r.newer == nil || len(r.newer) == keptIDs {
		r.newer, r.older = map[fsm.DuplicateID]struct{}{}, r.newer
	}
	r.newer[id] = struct{}{}
	return true
}

func (r *recentIDs) remove(id fsm.DuplicateID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newer, id)
	delete(r.older, id)
}
