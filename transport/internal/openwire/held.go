package openwire

import (
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

// Past this many bytes the reader itself waits. Each send also counts for heldOverhead.
const (
	maxHeldBytes = 16 << 20
	heldOverhead = 8 << 10
)

// heldSends are sends that met a full destination. They wait aside, in order for each producer,
// because one socket carries many sessions: the reader must go on to the acknowledgements
// that will make room, and to the sends for other destinations.
type heldSends struct {
	any atomic.Bool // spares the usual send the lock

	lock    sync.Mutex
	changed sync.Cond
	queues  map[key][]heldSend
	bytes   int
}

type heldSend struct {
	message *message.Message
	owed    receipt
	size    int
}

func (h *heldSends) has(producer key) bool {
	if !h.any.Load() {
		return false
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	return len(h.queues[producer]) > 0
}

func (h *heldSends) waitFor(producer key) {
	h.waitUntil(func() bool { return len(h.queues[producer]) == 0 })
}

func (h *heldSends) wait() { h.waitUntil(func() bool { return len(h.queues) == 0 }) }

func (h *heldSends) waitUntil(done func() bool) {
	if !h.any.Load() {
		return
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	for !done() {
		h.changed.Wait()
	}
}

// add reports whether send is the producer's first.
func (h *heldSends) add(producer key, send heldSend) (first bool) {
	h.lock.Lock()
	defer h.lock.Unlock()
	if h.queues == nil {
		h.queues, h.changed.L = map[key][]heldSend{}, &h.lock
	}
	h.queues[producer] = append(h.queues[producer], send)
	h.bytes += send.size
	h.any.Store(true)
	return len(h.queues[producer]) == 1
}

// next drops the producer's first send, and returns the one after it.
func (h *heldSends) next(producer key) (send heldSend, ok bool) {
	h.lock.Lock()
	defer h.lock.Unlock()
	defer h.changed.Broadcast()
	queue := h.queues[producer]
	h.bytes -= queue[0].size
	queue[0] = heldSend{}
	if len(queue) > 1 {
		h.queues[producer] = queue[1:]
		return queue[1], true
	}
	delete(h.queues, producer)
	h.any.Store(len(h.queues) > 0)
	return heldSend{}, false
}

// hold sets the message that was just read aside.
func (c *connection) hold(producer key, owed receipt) {
	h := &c.held
	h.waitUntil(func() bool { return h.bytes < maxHeldBytes })
	send := heldSend{c.message.Clone(), owed, heldOverhead + c.frameSize}
	if !h.add(producer, send) {
		return
	}
	replies := c.newReplier(c.session)
	go func() {
		for more := true; more; send, more = h.next(producer) {
			if replies.settle(&send.owed, replies.session.Send(send.message, broker.SendOptions{})) != nil {
				c.conn.Interrupt()
			}
		}
	}()
}
