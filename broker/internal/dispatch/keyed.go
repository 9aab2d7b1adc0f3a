package dispatch

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/google/btree"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/selector"
)

// keyedID is a message with its key in an index.
type keyedID struct {
	key selector.Key
	id  fsm.MessageID
}

// before orders by key, then by lane, and then as stored. An id's lowest bits are its priority.
func (k keyedID) before(other keyedID) bool {
	if k.key != other.key {
		return k.key < other.key
	}
	return bits.RotateLeft64(uint64(k.id), -4) < bits.RotateLeft64(uint64(other.id), -4)
}

// keyedMessages finds a queue's messages by key, at about 30 bytes each. The key of a message that
// leaves is not known, so it stays here until it is met or swept.
type keyedMessages struct {
	tree      *btree.BTreeG[keyedID]
	sweepFrom keyedID
	removals  int // since the last sweep
}

func newKeyedMessages() keyedMessages { return keyedMessages{tree: btree.NewG(32, keyedID.before)} }

func (m *keyedMessages) add(key selector.Key, id fsm.MessageID) {
	m.tree.ReplaceOrInsert(keyedID{key, id})
}

// after returns, in order, the first messages of a lane behind the cursor that have one of the keys.
func (m *keyedMessages) after(keys []selector.Key, priority int, cursor fsm.MessageID, limit int) (found []keyedID) {
	first := cursor - fsm.MessageID(cursor.Priority()) + fsm.MessageID(priority)
	if first <= cursor {
		first = cursor.Next(0, priority)
	}
	last := ^fsm.MessageID(0)
	for _, key := range keys {
		end := len(found) + limit
		m.tree.AscendGreaterOrEqual(keyedID{key, first}, func(k keyedID) bool {
			if k.key != key || k.id.Priority() != priority || k.id > last {
				return false
			}
			found = append(found, k)
			return len(found) < end
		})
		if len(found) > end-limit && len(keys) > 1 {
			slices.SortFunc(found, func(a, b keyedID) int { return cmp.Compare(a.id, b.id) })
		}
		if len(found) >= limit {
			found, last = found[:limit], found[limit-1].id
		}
	}
	return found
}

// removed is told of each message that leaves the queue, and keeps those that have left to about half of all.
func (m *keyedMessages) removed(q *fsm.Queue) {
	const sweepEvery, sweptPerRemoval = 64, 4
	if m.removals++; m.removals < sweepEvery || m.tree.Len() <= 2*q.Len() {
		return
	}
	var gone []keyedID
	from, left := m.sweepFrom, sweepEvery*sweptPerRemoval
	m.sweepFrom, m.removals = keyedID{}, 0
	m.tree.AscendGreaterOrEqual(from, func(k keyedID) bool {
		if left--; left < 0 {
			m.sweepFrom = k
		} else if _, ok := q.Find(k.id); !ok {
			gone = append(gone, k)
		}
		return left >= 0
	})
	for _, k := range gone {
		m.tree.Delete(k)
	}
}
