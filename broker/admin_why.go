package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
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

func timeTo(moment int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return (time.Duration(min(max(moment-nowMillis(), 0), century.Milliseconds())) * time.Millisecond).Round(time.Second)
}

// who names a client for a person.
func (s *Session) who() string {
	who := fmt.Sprintf("at %s (%s", cmp.Or(s.client.RemoteAddress, "an unknown address"), s.client.Protocol)
	if s.client.ClientID != "" {
		who += fmt.Sprintf(", client id %.60q", s.client.ClientID)
	}
	return who + ", connection " + s.id + ")"
}

// Why says what keeps a destination's messages, or its producers, waiting.
func (a *Admin) Why(name string) (report.Explanation, error) {
	var why report.Explanation
	a.broker.lock()
	inquiries, err := a.inquire(name, &why)
	a.broker.unlock()
	if err != nil {
		return why, err
	}
	for _, in := range inquiries {
		if err := in.readSample(); err != nil {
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

// inquire finds out all that it can without the disk.
func (a *Admin) inquire(name string, why *report.Explanation) (inquiries []*inquiry, err error) {
	p, err := a.find(name)
	if err != nil {
		return nil, err
	}
	var queues []*queue
	if why.Name = p.destination.String(); p.destination.Kind.IsTopic() {
		queues = a.explainTopic(p.destination, why)
	} else if p.queue != nil {
		why.Name, why.Paused, queues = p.queue.adminName(), p.queue.Paused, []*queue{p.queue}
	}
	// The deepest come first, since only the first few are looked into.
	slices.SortFunc(queues, func(x, y *queue) int { return cmp.Or(y.messages().Len()-x.messages().Len(), cmp.Compare(x.ID, y.ID)) })
	for i, q := range queues {
		counts := q.counts()
		if why.Add(&counts); i < maxNamed {
			inquiries = append(inquiries, q.inquire(a.requireQueue(access.Read, q) == nil))
		}
	}
	if p.schedule != nil {
		in := &inquiry{name: why.Name}
		p.schedule.explainSchedule(&in.reasons)
		why.Scheduled, inquiries = int64(p.schedule.messages().Len()), append(inquiries, in)
	}
	return inquiries, nil
}

// explainTopic deals with the live subscribers, and returns the queues that the topic feeds.
func (a *Admin) explainTopic(topic message.Destination, why *report.Explanation) []*queue {
	b, r := a.broker, (*reasons)(&why.Reasons)
	queues, seen := slices.Clone(b.virtual[topic]), map[*subscriber]bool{}
	b.topics.entriesFor(topic, func(entries []topicEntry) {
		for _, entry := range entries {
			s := entry.subscriber
			if seen[s] {
				continue
			}
			if seen[s] = true; s.durable != nil {
				queues = append(queues, s.durable)
				continue
			}
			if why.Consumers++; s.live.lanes != 0 && len(*r) < maxNamed {
				s.live.consumer.explainFull(r)
			}
			if s.live.isFull() && len(*r) < 2*maxNamed {
				r.add(report.AtLimit, "One that stops reading is disconnected. The setting is max_subscriber_buffer.",
					"Publishers are held back, because the buffer of the subscriber %s is full.", s.live.consumer.session.who())
			}
		}
	})
	if len(seen)+len(queues) == 0 {
		r.add(report.NoConsumer, "A durable subscription keeps them while its consumer is away.",
			"There is no consumer, and a topic does not keep messages that nobody has subscribed to.")
	}
	return slices.DeleteFunc(queues, func(q *queue) bool { return !a.seesQueue(q) })
}

func (q *queue) explainSchedule(r *reasons) {
	if n := q.messages().Len(); n > 0 {
		r.add(report.Scheduled, `"ferry scheduled list" shows them, and "ferry scheduled cancel" deletes them.`,
			"%s scheduled for later, with nothing due for another %v.", countedIs(n, "message"), timeTo(q.deadlines.next))
	}
	if o := q.obstacleToNext(); o != nil && o.eased != nil {
		r.add(report.AtLimit, "", "No more can be scheduled: %v.", o.err)
	}
}

func countedIs[N int | int64](n N, noun string) string {
	if n == 1 {
		return counted(n, noun) + " is"
	}
	return counted(n, noun) + " are"
}

// obstacleToNext returns what would keep out one more message like those that the queue has.
func (q *queue) obstacleToNext() *obstacle {
	size := max(q.messages().Bytes()/int64(max(q.messages().Len(), 1)), 1)
	return q.broker.obstacleTo(&router{queues: []*queue{q}}, size, true)
}

func (q *queue) inquire(mayRead bool) *inquiry {
	in := &inquiry{queue: q, name: q.adminName(), mayRead: mayRead}
	r, waiting := &in.reasons, max(q.messages().Len()-q.held.len, 0)
	if q.Paused {
		r.add(report.Paused, `"ferry resume" lets deliveries go on.`, "It is paused, so nothing is delivered.")
	}
	switch {
	case waiting == 0:
		q.explainUnacknowledged(r)
	case len(q.takers) == 0:
		r.add(report.NoConsumer, "Start one, and check that it uses the same name and has the right to read it.",
			"There is no consumer, and %s waiting for one.", countedIs(waiting, "message"))
	default:
		in.takeSample(waiting)
	}
	if n := q.delayed.Len(); n > 0 {
		r.add(report.Delayed, "The policy's redelivery_delay sets this wait.",
			"After failed deliveries, %s waiting to be tried again, the first in %v.", countedIs(n, "message"), timeTo(q.delayed.heap[0].until))
	}
	q.explainTransactions(r)
	if o := q.obstacleToNext(); o != nil {
		advice, fate := "Consume or purge messages, or make more room.", "refused"
		if o.eased != nil {
			advice = "Consume or purge messages, or raise the policy's max_messages or max_bytes."
		}
		if o.policy.WhenFull == WhenFullHold {
			fate = fmt.Sprintf("held back, and refused after %v", o.policy.HoldTimeout)
		}
		r.add(report.AtLimit, advice, "New messages are %s: %v.", fate, o.err)
	}
	return in
}

// explainUnacknowledged is for a queue whose messages have all been handed out.
func (q *queue) explainUnacknowledged(r *reasons) {
	if q.inFlight() == 0 {
		return
	}
	holders := slices.DeleteFunc(slices.Clone(q.takers), func(t *taker) bool { return t.consumer.unsettled.live == 0 })
	slices.SortStableFunc(holders, func(x, y *taker) int { return y.consumer.unsettled.live - x.consumer.unsettled.live })
	for _, t := range holders[:min(len(holders), maxNamed)] {
		r.add(report.Unacknowledged, `If that lasts, the consumer is stuck or does not acknowledge. "ferry disconnect" frees its messages.`,
			"The consumer %s has been given %s and has yet to acknowledge.", t.consumer.session.who(), counted(t.consumer.unsettled.live, "message"))
	}
}

// explainFull says why a consumer has no room.
func (c *Consumer) explainFull(r *reasons) {
	const advice = `If that lasts, it is slow, stuck or does not acknowledge: add consumers, or free its messages with "ferry disconnect".`
	switch s := c.session; {
	case c.unwritten > 0 && (c.options.AutoAck || c.unwritten >= maxUnwritten):
		r.add(report.NotReading, advice, "The consumer %s is not reading from its connection as fast as messages come: its prefetch is full, with %s yet to be written.",
			s.who(), counted(c.unwritten, "message"))
	case s.isFull():
		r.add(report.PrefetchFull, advice, "The client %s has a full prefetch: %s unacknowledged, the most that it asked for.", s.who(), countedIs(s.occupied, "message"))
	case c.prefetch > 0 || c.unsettled.live >= maxUnsettled:
		r.add(report.PrefetchFull, advice, "The consumer %s has a full prefetch: %s unacknowledged.", s.who(), countedIs(c.unsettled.live, "message"))
	default:
		r.add(report.NoCredit, "It gets messages only when it asks: it has a prefetch of 0, or has granted no link credit.",
			"The consumer %s is not asking for messages.", s.who())
	}
}

func (q *queue) explainTransactions(r *reasons) {
	limit := len(*r) + maxNamed
	for _, t := range q.broker.preparedBranches() {
		if len(*r) == limit {
			break
		}
		if n := t.holding(q); n > 0 {
			r.add(report.InTransaction, `If its transaction manager is gone for good, "ferry xa" settles it.`,
				"The prepared XA branch %s holds %s.", t.xid, counted(n, "message"))
		}
	}
	seen := map[*Session]bool{}
	for _, taker := range q.takers {
		s, n := taker.consumer.session, 0
		if len(s.transactions) == 0 || seen[s] || len(*r) == limit {
			continue
		}
		for t := range s.transactions {
			n += t.holding(q)
		}
		if seen[s] = true; n > 0 {
			r.add(report.InTransaction, "", "The client %s has acknowledged %s in a transaction that it has not committed.", s.who(), counted(n, "message"))
		}
	}
	if uncommitted := q.inflow.inTransactions(); uncommitted > 0 {
		r.add(report.InTransaction, "", "Transactions that are not yet committed have sent it %s.", counted(uncommitted, "message"))
	}
}

func (t *transaction) holding(q *queue) (n int) {
	for i := range t.settlements {
		if t.settlements[i].delivery.queue == q {
			n++
		}
	}
	return n
}
