package stomp

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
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
}

type delivery struct {
	key messageKey
	tag broker.Tag
	settle.Standing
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

// index returns the oldest open delivery of a message, or -1. It refreshes those that it passes.
func (u *unsettled) index(key messageKey) int {
	var outcomes settle.Refresher
	for i := range u.deliveries {
		d := &u.deliveries[i]
		if outcomes.Refresh(&d.Standing); d.key == key && d.Open() {
			return i
		}
	}
	return -1
}

// inTransaction reports whether an open transaction has settled that message.
func (u *unsettled) inTransaction(key messageKey) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.ContainsFunc(u.deliveries, func(d delivery) bool { return d.key == key && d.Provisional() })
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
		if d.Open() && (cumulative || i == last) {
			d.Settle(tx)
		}
		if !d.Done() {
			start--
			u.deliveries[start] = d
		}
	}
	u.deliveries = u.deliveries[start:]
	return tag, true
}
