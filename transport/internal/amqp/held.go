package amqp

import (
	"bytes"
	"sync"
)

// maxHeldBytes is how far a connection reads on behind a send that a full queue holds back.
const maxHeldBytes = 8 << 20

// heldSends keeps the deliveries behind a send that has to wait, for a goroutine that stores them
// in order. The reader goes on meanwhile: the outcomes that would make room may come on this
// same connection. The links concerned get no more credit until they have caught up.
type heldSends struct {
	queue    []heldSend // the first is being stored
	bytes    int
	progress sync.Cond // on the connection's mu
}

type heldSend struct {
	link *inbound
	arrival
}

func (h *heldSend) size() int {
	const overhead = 128
	return len(h.payload) + overhead
}

func (c *connection) hold(l *inbound, a arrival) {
	a.payload = bytes.Clone(a.payload)
	send := heldSend{l, a}
	c.held.queue, c.held.bytes = append(c.held.queue, send), c.held.bytes+send.size()
	if l.held++; len(c.held.queue) == 1 {
		c.goroutines.Go(c.storeHeld)
	}
	for c.held.bytes > maxHeldBytes {
		c.held.progress.Wait()
	}
}

func (c *connection) storeHeld() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.held.queue) > 0 {
		send := c.held.queue[0]
		if err := send.link.process(&send.arrival, true); err != nil {
			c.conn.Interrupt() // The broker has closed the session, so the rest fail at once too.
		}
		c.held.queue[0] = heldSend{}
		c.held.queue, c.held.bytes = c.held.queue[1:], c.held.bytes-send.size()
		send.link.held--
		send.link.renewCredit()
		c.held.progress.Broadcast()
	}
	c.held.queue = nil
}

// awaitHeld keeps the end of a link, session or connection behind the sends that came before it.
func (c *connection) awaitHeld() {
	for len(c.held.queue) > 0 {
		c.held.progress.Wait()
	}
}
