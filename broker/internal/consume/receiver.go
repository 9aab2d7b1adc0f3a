// Package consume takes a message from its assignment to a consumer, through the client's connection, to its acknowledgement.
package consume

import (
	"iter"
	"maps"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/retained"
	"github.com/ferrymq/ferry/broker/internal/stored"
)

// Hub is what the receivers of one term share.
type Hub struct {
	Term     *commit.Term
	Settings *policy.Settings
	Reader   *stored.Reader
	Catalog  *catalog.Catalog
	Topics   *live.Topics
	Retained *retained.Messages
	// Changed has the consumers that have opened, closed or changed their topics.
	Changed changed.List[*Consumer]
	// ConsumerChanged, once a bridge has set it, hears of each consumer that opens, closes or changes its topics.
	ConsumerChanged func(*Consumer)
	// LostLive is told of a message that a live subscriber will never get.
	LostLive func(m *live.Message, reason string)

	delivered uint64
	draining  []*Consumer
	grown     []*Receiver // whose lists the trimmer is to trim
	trimmer   commit.Alarm
}

// Delivered returns how many messages have reached consumers in this term.
func (h *Hub) Delivered() uint64 { return h.delivered }

// Receiver is the receiving side of one connection: its consumers, and the output that its pump writes.
type Receiver struct {
	Caller *caller.Caller
	Output commit.Output[assignment]
	// Streams says that its sink takes a Delivery's Large.
	Streams bool

	hub          *Hub
	consumers    map[*Consumer]struct{}
	lastConsumer uint64
	trials       trials
	maxUnsettled int  // if positive, a window over all its consumers
	occupied     int  // unsettled deliveries, against that window
	reopened     bool // that window has opened, and the consumers are yet to be woken
	drains       int  // that its consumers wait for
	grown        bool // it is in Hub.grown
}

// NewReceiver returns a caller's Receiver.
func (h *Hub) NewReceiver(c *caller.Caller, maxUnsettled int) *Receiver {
	r := &Receiver{Caller: c, hub: h, maxUnsettled: maxUnsettled}
	r.Output.Init(h.Term, c.Abort)
	return r
}

// Consumers yields the open consumers, in no order.
func (r *Receiver) Consumers() iter.Seq[*Consumer] { return maps.Keys(r.consumers) }

// ConsumerCount returns how many consumers are open.
func (r *Receiver) ConsumerCount() int { return len(r.consumers) }

// CloseConsumers closes them all, as when the connection is lost.
func (r *Receiver) CloseConsumers() {
	lost := 0
	for c := range r.consumers {
		lost += c.held(AllSeen)
	}
	for c := range r.consumers {
		c.close(AllSeen, c.verdict(lost))
	}
}

// RecheckRights returns an error if a consumer uses a right that its user no longer has.
func (r *Receiver) RecheckRights() error {
	for c := range r.consumers {
		if err := c.recheckRights(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Receiver) isFull() bool { return r.maxUnsettled > 0 && r.occupied >= r.maxUnsettled }

// Lists keep their room so that steady traffic allocates nothing. After a burst that
// is hundreds of KiB, which a connection gives back so that it is cheap to leave idle.
const trimAfter = 5 * time.Second

func (r *Receiver) trimLater() {
	if h := r.hub; !r.grown {
		r.grown, h.grown = true, append(h.grown, r)
		h.Term.Schedule(&h.trimmer, trimAfter, h.trim)
	}
}

func (h *Hub) trim() {
	for _, r := range h.grown {
		r.grown = false
		r.Output.Trim()
		for c := range r.consumers {
			c.unsettled.list.Trim()
			c.demand.Trim()
			if c.live != nil {
				c.live.Trim()
			}
		}
	}
	h.grown = nil
}
