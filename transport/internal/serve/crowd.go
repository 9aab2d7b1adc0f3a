package serve

import (
	"sync/atomic"
	"time"
)

// longWait is a time in the queues for handshakes and passwords that only a crowd explains.
const longWait = 500 * time.Millisecond

// lastCrowded belongs to the process, as do the processors that clients queue for.
var lastCrowded atomic.Int64

// LastCrowded returns, in Unix milliseconds, when a client last logged in that the node had kept
// waiting. While that is recent, a client that has not come back may well be in the queue.
func LastCrowded() int64 { return lastCrowded.Load() }

// noteLogin keeps the node's own slowness from counting against a client that has now logged in.
func (c *Conn) noteLogin(took time.Duration) {
	if c.Queued += took; c.Queued >= longWait {
		lastCrowded.Store(time.Now().UnixMilli())
		_ = c.SetWriteDeadline(time.Time{}) // The answer to a login is too small to block.
	}
}
