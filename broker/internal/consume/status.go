package consume

import (
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/fsm/message"
)

// At returns the consumer that has a place at a queue.
func At(a *dispatch.Attachment) *Consumer { return a.Demand.Consumer.(*Consumer) }

// Behind returns the consumer of a buffer, or nil if that is an operator's tail.
func Behind(b *live.Buffer) *Consumer {
	c, _ := b.Consumer.(*Consumer)
	return c
}

// Status is a consumer's figures, for an operator.
type Status struct {
	Prefetch  int
	Unsettled int
	Unwritten int
	Delivered uint64
	// ConnectionUnsettled counts against a window over all the consumers of its connection.
	ConnectionUnsettled int
}

// Status returns the consumer's figures.
func (c *Consumer) Status() Status {
	return Status{c.prefetch, c.unsettled.live, c.unwritten, c.issued - uint64(c.unwritten), c.Receiver.occupied}
}

// Blockage is why a consumer has no room.
type Blockage uint8

// The reasons for having no room.
const (
	NoCredit Blockage = iota
	NotReading
	ConnectionFull
	PrefetchFull
)

// Blockage says why a consumer that has no room has none.
func (c *Consumer) Blockage() Blockage {
	switch {
	case c.unwritten > 0 && (c.Options.AutoAck || c.unwritten >= maxUnwritten):
		return NotReading
	case c.Receiver.isFull():
		return ConnectionFull
	case c.prefetch > 0 || c.unsettled.live >= maxUnsettled:
		return PrefetchFull
	default:
		return NoCredit
	}
}

// Durable returns the consumer's durable subscription, or nil.
func (c *Consumer) Durable() *dispatch.Queue { return c.durable }

// LiveTopics returns the topics that the consumer reads with no durable subscription.
func (c *Consumer) LiveTopics() []message.Destination {
	if c.live == nil {
		return nil
	}
	return c.live.Topics()
}
