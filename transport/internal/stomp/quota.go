package stomp

import (
	"sync"

	"github.com/ferrymq/ferry/broker"
)

// limitHeader ends a subscription's deliveries after that many. Without it a client that wants
// only a few messages is sent more, which go back flagged as redelivered.
const limitHeader = "ferry-limit"

// quota runs a subscription that has a limit on credit instead of on a prefetch.
type quota struct {
	mu     sync.Mutex
	limit  uint64
	window uint64 // the prefetch, and one more for each delivery that was settled
}

func readQuota(f *frame, mode ackMode, prefetch int) (*quota, error) {
	value, ok := f.lookup(limitHeader)
	if !ok {
		return nil, nil
	}
	limit, err := header{limitHeader, value}.integer(64)
	if err != nil || limit < 1 || mode != ackIndividual {
		return nil, refuse("the header %s needs a number from 1 up, and ack:client-individual", limitHeader)
	}
	return &quota{limit: uint64(limit), window: uint64(prefetch)}, nil
}

// advance makes room after deliveries were settled, of which the client never got those withheld.
// It does nothing on a nil quota.
func (q *quota) advance(consumer *broker.Consumer, settled, withheld uint64) {
	if q == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.window += settled
	q.limit += withheld
	consumer.Grant(min(q.window, q.limit))
}
