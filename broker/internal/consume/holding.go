package consume

import (
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
)

// Holding yields the messages of a queue that the consumer has been given and not settled.
func (c *Consumer) Holding(q *dispatch.Queue, visit func(fsm.MessageID)) {
	for _, u := range c.unsettled.list.Items() {
		if u.Queue == q && !u.settled {
			visit(u.ID)
		}
	}
}
