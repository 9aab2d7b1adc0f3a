package openwire

import (
	"math"
	"time"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// pull is a consumer's latest request for one message. The client has no timer of its own,
// so unless it chose to wait for ever it must get either a message or word that there is none.
type pull struct {
	number  uint64
	waiting bool
	expired bool
	timer   *time.Timer
}

func (p *pull) end() {
	p.waiting = false
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

func (l *login) pull(request *codec.MessagePull) {
	c := l.consumers[key{request.Consumer.Session, request.Consumer.Value}]
	if c == nil {
		return
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.prefetch > 0 {
		return
	}
	c.pull.end()
	number := c.pull.number + 1
	c.pull = pull{number: number, waiting: true}
	if c.source != nil {
		c.source.Grant(c.delivered + 1)
	}
	switch {
	case request.Timeout == 0, c.browser: // to a browser, "none" would mean the end of the queue
	case request.Timeout < 0:
		l.expirePull(c, number)
	default:
		c.pull.timer = time.AfterFunc(time.Duration(min(request.Timeout, math.MaxInt64/int64(time.Millisecond)))*time.Millisecond, func() {
			c.lock.Lock()
			defer c.lock.Unlock()
			l.expirePull(c, number)
		})
	}
}

// expirePull takes the credit back, but only once the broker is sure that it has nothing.
// It needs the consumer's lock.
func (l *login) expirePull(c *consumer, number uint64) {
	if !c.pull.waiting || c.pull.number != number {
		return
	}
	c.pull.expired = true
	answer := func() error {
		if c.drained(number) {
			return l.output.writeNothing(c)
		}
		return nil
	}
	if c.source == nil {
		l.session.Then(answer)
	} else {
		c.source.Drain(answer)
	}
}

// drained reports whether that pull is still unanswered, now that its credit is gone.
func (c *consumer) drained(number uint64) bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	switch {
	case !c.pull.waiting:
	case c.pull.number == number:
		c.pull.end()
		return true
	case !c.pull.expired && c.source != nil: // the credit that went was a newer pull's
		c.source.Grant(c.delivered + 1)
	}
	return false
}
