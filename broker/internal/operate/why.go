package operate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxNamed is how many consumers, groups, transactions or subscriptions an explanation names.
const maxNamed = 5

// reasons is an explanation being written.
type reasons []report.Reason

func (r *reasons) add(cause report.Cause, advice, format string, args ...any) {
	*r = append(*r, report.Reason{Cause: cause, Text: fmt.Sprintf(format, args...), Advice: advice})
}

func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (o *Operator) timeTo(moment int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return (time.Duration(min(max(moment-o.Term.Now(), 0), century.Milliseconds())) * time.Millisecond).Round(time.Second)
}

// Why says what keeps a destination's messages, or its producers, waiting.
func (o *Operator) Why(name string) (why report.Explanation, err error) {
	var inquiries []*inquiry
	o.Term.Do(func() { inquiries, err = o.inquire(name, &why) })
	if err != nil {
		return why, err
	}
	o.Census.Read(func(v *census.View) { addTrends(&why, v) })
	for _, in := range inquiries {
		if err := in.readSample(o.Reader); err != nil {
			return why, err
		}
		for _, reason := range in.reasons {
			if in.name != why.Name {
				reason.Text = in.name + ": " + reason.Text
			}
			why.Reasons = append(why.Reasons, reason)
		}
	}
	if r := (*reasons)(&why.Reasons); len(*r) == 0 && why.Messages == 0 {
		r.add(report.Empty, "", "Nothing is waiting.")
	} else if len(*r) == 0 {
		r.add(report.Flowing, "", "Nothing is in the way: the messages are being delivered.")
	}
	return why, nil
}

// addTrends adds what only the census knows. A topic counts what was published to it, and not the copies in its subscriptions.
func addTrends(why *report.Explanation, v *census.View) {
	why.State = report.HealthIdle
	if row := v.Destinations.Get(why.Name); row != nil {
		d := v.Describe(row)
		why.InRate, why.OutRate, why.Enqueued, why.Dequeued, why.Deliveries = d.InRate, d.OutRate, d.Enqueued, d.Dequeued, d.Deliveries
		why.State = d.State
	}
	if why.State == report.HealthIdle && why.Consumers > 0 {
		why.State = report.HealthActive
	}
	if why.State == report.HealthLooping {
		(*reasons)(&why.Reasons).add(report.Looping, census.LoopAdvice, "Its messages keep being delivered, and keep coming back.")
	}
}

// inquire finds out all that it can without the disk.
func (o *Operator) inquire(name string, why *report.Explanation) (inquiries []*inquiry, err error) {
	p, err := o.find(name)
	if err != nil {
		return nil, err
	}
	may := func(right access.Right) bool { _, refused := o.find(name, right); return refused == nil }
	why.May = report.Rights{Read: may(access.Read), Write: may(access.Write), Admin: may(access.Admin)}
	var queues []*dispatch.Queue
	if why.Name = p.destination.String(); p.destination.Kind.IsTopic() {
		queues = o.explainTopic(p.destination, why)
	} else if p.queue != nil {
		why.Name, why.Paused, queues = p.queue.AdminName(), p.queue.Paused, []*dispatch.Queue{p.queue}
	}
	// The deepest come first, since only the first few are looked into.
	slices.SortFunc(queues, func(x, y *dispatch.Queue) int {
		return cmp.Or(y.Messages().Len()-x.Messages().Len(), cmp.Compare(x.ID, y.ID))
	})
	for i, q := range queues {
		counts := o.counts(q)
		if why.Add(&counts); i < maxNamed {
			inquiries = append(inquiries, o.explainQueue(q))
		}
	}
	if p.schedule != nil {
		in := &inquiry{name: why.Name}
		o.explainSchedule(p.schedule, &in.reasons)
		why.Scheduled, inquiries = int64(p.schedule.Messages().Len()), append(inquiries, in)
	}
	return inquiries, nil
}

// explainTopic deals with the live subscribers, and returns the queues that the topic feeds.
func (o *Operator) explainTopic(topic message.Destination, why *report.Explanation) []*dispatch.Queue {
	r := (*reasons)(&why.Reasons)
	queues, buffers := o.Catalog.FedBy(topic), o.Topics.Subscribers(topic)
	for _, b := range buffers {
		consumer := consume.Behind(b)
		if consumer == nil {
			continue
		}
		if why.Consumers++; b.HasWaiting() && len(*r) < maxNamed {
			explainFull(consumer, r)
		}
		if b.IsFull() && len(*r) < 2*maxNamed {
			r.add(report.AtLimit, "One that stops reading is disconnected. The setting is max_subscriber_buffer.",
				"Publishers are held back, because the buffer of the subscriber %s is full.", b.Owner)
		}
	}
	if len(buffers)+len(queues) == 0 {
		r.add(report.NoConsumer, "A durable subscription keeps them while its consumer is away.",
			"There is no consumer, and a topic does not keep messages that nobody has subscribed to.")
	}
	return slices.DeleteFunc(queues, func(q *dispatch.Queue) bool { return !o.seesQueue(q) })
}

func (o *Operator) explainSchedule(q *dispatch.Queue, r *reasons) {
	if n := q.Messages().Len(); n > 0 {
		r.add(report.Scheduled, `"ferry scheduled list" shows them, and "ferry scheduled cancel" deletes them.`,
			"%s scheduled for later, with nothing due for another %v.", countedIs(n, "message"), o.timeTo(q.NextDeadline()))
	}
	if limit := o.Publisher.ObstacleToNext(q); limit != nil && limit.Eased != nil {
		r.add(report.AtLimit, "", "No more can be scheduled: %v.", limit.Err)
	}
}

func countedIs[N int | int64](n N, noun string) string {
	if n == 1 {
		return counted(n, noun) + " is"
	}
	return counted(n, noun) + " are"
}

func (o *Operator) explainQueue(q *dispatch.Queue) *inquiry {
	in := &inquiry{queue: q, name: q.AdminName(), mayRead: o.RequireQueue(access.Read, q) == nil}
	r, waiting := &in.reasons, q.Waiting()
	if q.Paused {
		r.add(report.Paused, `"ferry resume" lets deliveries go on.`, "It is paused, so nothing is delivered.")
	}
	switch {
	case waiting == 0:
		explainUnacknowledged(q, r)
	case len(q.Attachments()) == 0:
		r.add(report.NoConsumer, "Start one, and check that it uses the same name and has the right to read it.",
			"There is no consumer, and %s waiting for one.", countedIs(waiting, "message"))
	default:
		in.takeSample(waiting)
	}
	if n, first := q.Delayed(); n > 0 {
		r.add(report.Delayed, "The policy's redelivery_delay sets this wait.",
			"After failed deliveries, %s waiting to be tried again, the first in %v.", countedIs(n, "message"), o.timeTo(first))
	}
	o.explainTransactions(q, r)
	if limit := o.Publisher.ObstacleToNext(q); limit != nil {
		advice, fate := "Consume or purge messages, or make more room.", "refused"
		if limit.Eased != nil {
			advice = "Consume or purge messages, or raise the policy's max_messages or max_bytes."
		}
		if limit.Policy.WhenFull == policy.Hold {
			fate = fmt.Sprintf("held back, and refused after %v", limit.Policy.HoldTimeout)
		}
		r.add(report.AtLimit, advice, "New messages are %s: %v.", fate, limit.Err)
	}
	return in
}

// explainUnacknowledged is for a queue whose messages have all been handed out.
func explainUnacknowledged(q *dispatch.Queue, r *reasons) {
	if q.InFlight() == 0 {
		return
	}
	var holders []*consume.Consumer
	for _, a := range q.Attachments() {
		if c := consume.At(a); c.Status().Unsettled > 0 {
			holders = append(holders, c)
		}
	}
	slices.SortStableFunc(holders, func(x, y *consume.Consumer) int { return y.Status().Unsettled - x.Status().Unsettled })
	for _, c := range holders[:min(len(holders), maxNamed)] {
		r.add(report.Unacknowledged, `If that lasts, the consumer is stuck or does not acknowledge. "ferry disconnect" frees its messages.`,
			"The consumer %s has been given %s and has yet to acknowledge.", c.Receiver.Caller, counted(c.Status().Unsettled, "message"))
	}
}

// explainFull says why a consumer has no room.
func explainFull(c *consume.Consumer, r *reasons) {
	const advice = `If that lasts, it is slow, stuck or does not acknowledge: add consumers, or free its messages with "ferry disconnect".`
	switch who, status := c.Receiver.Caller, c.Status(); c.Blockage() {
	case consume.NotReading:
		r.add(report.NotReading, advice, "The consumer %s is not reading from its connection as fast as messages come: its prefetch is full, with %s yet to be written.",
			who, counted(status.Unwritten, "message"))
	case consume.ConnectionFull:
		r.add(report.PrefetchFull, advice, "The client %s has a full prefetch: %s unacknowledged, the most that it asked for.", who, countedIs(status.ConnectionUnsettled, "message"))
	case consume.PrefetchFull:
		r.add(report.PrefetchFull, advice, "The consumer %s has a full prefetch: %s unacknowledged.", who, countedIs(status.Unsettled, "message"))
	case consume.NoCredit:
		r.add(report.NoCredit, "It gets messages only when it asks: it has a prefetch of 0, or has granted no link credit.",
			"The consumer %s is not asking for messages.", who)
	}
}

func (o *Operator) explainTransactions(q *dispatch.Queue, r *reasons) {
	limit := len(*r) + maxNamed
	for t, n := range o.Transactions.Holders(q) {
		if len(*r) == limit {
			break
		}
		r.add(report.InTransaction, `If its transaction manager is gone for good, "ferry xa" settles it.`,
			"The prepared XA branch %s holds %s.", t.XID, counted(n, "message"))
	}
	seen := map[*session.Session]bool{}
	for _, attachment := range q.Attachments() {
		s, n := o.Sessions.Of(consume.At(attachment).Receiver.Caller), 0
		if s == nil || s.Transactions.Count() == 0 || seen[s] || len(*r) == limit {
			continue
		}
		for t := range s.Transactions.All() {
			n += t.Holding(q)
		}
		if seen[s] = true; n > 0 {
			r.add(report.InTransaction, "", "The client %s has acknowledged %s in a transaction that it has not committed.", s.Caller, counted(n, "message"))
		}
	}
	if uncommitted := q.Inflow.InTransactions(); uncommitted > 0 {
		r.add(report.InTransaction, "", "Transactions that are not yet committed have sent it %s.", counted(uncommitted, "message"))
	}
}
