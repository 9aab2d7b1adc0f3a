package stomp

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker"
)

// messageKey stands for a message id without keeping it. The seed is secret, so ids cannot be made to collide.
type messageKey uint64

var keySeed = maphash.MakeSeed()

func keyOf(messageID string) messageKey { return messageKey(maphash.String(keySeed, messageID)) }

// unsettled finds a delivery by its message id, which is all that an ACK carries before STOMP 1.2.
// It is searched from the oldest, where nearly every ACK finds its message.
type unsettled struct {
	mu         sync.Mutex
	deliveries []delivery
	inTx       int // how many of them an open transaction has settled
}

type delivery struct {
	key messageKey
	tag broker.Tag
	tx  *broker.Tx
}

func (u *unsettled) add(key messageKey, tag broker.Tag) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.deliveries = append(u.deliveries, delivery{key: key, tag: tag})
}

func (u *unsettled) holds(key messageKey) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.index(key) >= 0
}

func (u *unsettled) index(key messageKey) int {
	return slices.IndexFunc(u.deliveries, func(d delivery) bool { return d.key == key && d.tx == nil })
}

// settle takes the oldest delivery of a message, and the earlier ones if cumulative.
// In a transaction they are only marked, because an abort leaves them to be settled again.
func (u *unsettled) settle(key messageKey, cumulative bool, tx *broker.Tx) (broker.Tag, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	last := u.index(key)
	if last < 0 {
		return 0, false
	}
	tag := u.deliveries[last].tag
	// What is kept moves towards the end, so that the cost does not depend on the newer deliveries.
	start := last + 1
	for i := last; i >= 0; i-- {
		d := u.deliveries[i]
		if d.tx == nil && (cumulative || i == last) {
			if tx == nil {
				continue
			}
			d.tx = tx
			u.inTx++
		}
		start--
		u.deliveries[start] = d
	}
	u.deliveries = u.deliveries[start:]
	return tag, true
}

// finish drops the deliveries that tx settled if it committed, and otherwise frees them.
func (u *unsettled) finish(tx *broker.Tx, committed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.inTx == 0 {
		return
	}
	kept := u.deliveries[:0]
	for _, d := range u.deliveries {
		if d.tx == tx {
			u.inTx--
			if d.tx = nil; committed {
				continue
			}
		}
		kept = append(kept, d)
	}
	u.deliveries = kept
}
