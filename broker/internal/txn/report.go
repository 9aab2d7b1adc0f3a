package txn

import (
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
)

// CountHeld adds, for each consumer, the deliveries that it has settled in the owner's open transactions.
func (o *Owner) CountHeld(counts map[*consume.Consumer]int) {
	for t := range o.open {
		for i := range t.settlements {
			counts[t.settlements[i].consumer]++
		}
	}
}

// SendsTo returns the queues in which the commit stores messages.
func (t *Transaction) SendsTo() []*dispatch.Queue { return t.promises.Queues }
