package census

import (
	"math"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const never = math.MaxInt64

// GuardsOf returns the destinations whose rights apply to a queue.
func GuardsOf(q *dispatch.Queue) []message.Destination {
	if len(q.Filters) == 0 {
		return []message.Destination{q.Origin()}
	}
	topics := make([]message.Destination, len(q.Filters))
	for i, f := range q.Filters {
		topics[i] = routing.Topic(f.Pattern)
	}
	return topics
}

// CountsOf returns a queue's figures, and when its oldest message was stored. All that a schedule holds counts as scheduled.
func CountsOf(q *dispatch.Queue) (c report.Counts, oldest int64) {
	messages, from := q.Messages(), &q.Counters
	if q.Role == fsm.Schedule {
		return report.Counts{Scheduled: int64(messages.Len())}, never
	}
	c = report.Counts{
		Messages: int64(messages.Len()), Bytes: messages.Bytes(), InFlight: int64(q.InFlight()), Consumers: len(q.Attachments()),
		Enqueued: from.Stored, Dequeued: from.Removed, Expired: from.Expired, DeadLettered: from.DeadLettered + from.Discarded, Deliveries: from.Delivered,
	}
	for priority := range c.ByPriority {
		c.ByPriority[priority] = int64(messages.LenAt(priority))
	}
	if head, ok := headOf(q); ok {
		return c, head.ID.Time()
	}
	return c, never
}

// headOf returns the oldest message.
func headOf(q *dispatch.Queue) (head fsm.Ref, found bool) {
	for priority := range message.MaxPriority + 1 {
		if ref, ok := q.Messages().Next(priority, 0); ok && (!found || ref.ID < head.ID) {
			head, found = ref, true
		}
	}
	return head, found
}
