package history

import (
	"fmt"
	"maps"
)

// Rule is a way in which a history can be wrong.
type Rule string

// The rules that Check applies.
const (
	Lost            Rule = "lost"
	AckUndone       Rule = "delivered after its confirmed acknowledgement"
	Invented        Rule = "invented"
	Altered         Rule = "altered"
	Unflagged       Rule = "repeated without the flag"
	StoredTwice     Rule = "stored twice"
	TornTx          Rule = "transaction not whole"
	OutOfOrder      Rule = "out of order"
	Overtaken       Rule = "ahead of a higher priority"
	GroupSplit      Rule = "group split or out of order"
	DeadUnseen      Rule = "dead-lettered unseen"
	InFlightForEver Rule = "in flight for ever"
	Late            Rule = "not delivered in time"
	Diverged        Rule = "replicas differ"
)

// Violation is a broken rule, and the event that shows it.
type Violation struct {
	Rule     Rule
	Position int // in the history
	Event    Event
}

func (v Violation) String() string {
	e := v.Event
	if e.Kind == Digest {
		return fmt.Sprintf("event %d: %s: %s at index %d", v.Position, v.Rule, e.Node, e.Index)
	}
	if e.Kind == Overdue {
		return fmt.Sprintf("event %d: %s: %s", v.Position, v.Rule, e.Text)
	}
	if e.Kind == Stranded {
		return fmt.Sprintf("event %d: %s: %s in %s", v.Position, v.Rule, e.Text, e.Queue)
	}
	return fmt.Sprintf("event %d at %s: %s in %s: %s", v.Position, e.Time.Format("15:04:05.000"), e.Message, e.Queue, v.Rule)
}

// Result is what Check found, and how much it had to go on.
type Result struct {
	Violations []Violation

	Messages, Deliveries, Repeats int
	Transactions                  int // that took effect
	DigestsCompared               int
	DeadLetters                   int
}

// copyOf is a message in one of its queues.
type copyOf struct {
	sent       Event
	stored     bool // confirmed, delivered, or part of a transaction that took effect
	connection int  // of the last delivery, or zero
	settling   bool // since then, an acknowledgement may have taken effect
	settled    bool // one is known to have
	handled    bool // an application has had it, and may have failed on it
}

type lane struct {
	stream   string
	priority int
}

type queue struct {
	copies     map[ID]*copyOf
	connection int
	newest     map[lane]int // the highest number ever delivered
	latest     map[lane]int // the last number on this connection
	waiting    map[ID]int   // the priorities of the messages that are sure to be there
	due        map[ID]int   // those that were waiting when this connection began, and have not come on it
	shared     sharedQueue
}

type checker struct {
	Result
	events    []Event
	position  int
	queues    map[string]*queue
	targets   map[ID][]string
	effective map[string]bool // transactions
	removals  map[string][]*copyOf
	digests   map[uint64]Event
}

// Check returns every violation in a history.
func Check(events []Event) Result {
	c := &checker{
		events: events, queues: map[string]*queue{}, targets: map[ID][]string{},
		effective: effectiveTransactions(events), removals: map[string][]*copyOf{}, digests: map[uint64]Event{},
	}
	c.Transactions = len(c.effective)
	for c.position = range events {
		c.step(events[c.position])
	}
	c.findLosses()
	return c.Result
}

// effectiveTransactions decides the commits that got no answer: one took effect if any of its messages arrived.
func effectiveTransactions(events []Event) map[string]bool {
	effective, asked, txOf := map[string]bool{}, map[string]bool{}, map[ID]string{}
	for _, e := range events {
		switch {
		case e.Kind == Sending:
			txOf[e.Message] = e.Tx
		case e.Kind == Committing:
			asked[e.Tx] = true
		case e.Kind == Committed:
			effective[e.Tx] = true
		case e.Kind == Delivered && asked[txOf[e.Message]]:
			effective[txOf[e.Message]] = true
		}
	}
	return effective
}

func (c *checker) queue(name string) *queue {
	if c.queues[name] == nil {
		c.queues[name] = &queue{copies: map[ID]*copyOf{}, connection: 1, newest: map[lane]int{}, latest: map[lane]int{}, waiting: map[ID]int{}, shared: newSharedQueue()}
	}
	return c.queues[name]
}

func (c *checker) report(rule Rule) {
	c.Violations = append(c.Violations, Violation{rule, c.position, c.events[c.position]})
}

func (c *checker) step(e Event) {
	switch e.Kind {
	case Sending:
		c.Messages++
		c.targets[e.Message] = e.Queues
		for _, name := range e.Queues {
			c.queue(name).copies[e.Message] = &copyOf{sent: e, stored: c.effective[e.Tx]}
			c.queue(name).shared.expect(e)
		}
	case Confirmed:
		c.confirm(e.Message)
	case Attaching:
		q := c.queue(e.Queue)
		q.connection++
		q.latest, q.due = map[lane]int{}, maps.Clone(q.waiting)
	case Delivered:
		c.deliver(e)
	case Acking, Acked:
		c.acknowledge(e)
	case Committing:
		for _, m := range c.removals[e.Tx] {
			m.settling, m.settled = true, true
		}
	case Handling:
		if m := c.queue(e.Queue).copies[e.Message]; m != nil {
			m.handled = true
		}
	case DeadLettered:
		c.bury(e)
	case Stranded:
		c.report(InFlightForEver)
	case Overdue:
		c.report(Late)
	case Digest:
		c.compare(e)
	}
}

func (c *checker) confirm(id ID) {
	for _, name := range c.targets[id] {
		q := c.queue(name)
		m := q.copies[id]
		if m.stored = true; m.connection == 0 {
			q.waiting[id] = m.sent.Priority
		}
	}
}

func (c *checker) deliver(e Event) {
	c.Deliveries++
	q := c.queue(e.Queue)
	m := q.copies[e.Message]
	if m == nil {
		c.report(Invented)
		return
	}
	if m.connection != 0 {
		c.Repeats++
	}
	if e.Connection != "" {
		c.deliverShared(e, q, m)
		return
	}
	switch {
	case m.sent.Sum != e.Sum:
		c.report(Altered)
	case m.sent.Tx != "" && !c.effective[m.sent.Tx]:
		c.report(TornTx)
	case m.connection == q.connection:
		c.report(StoredTwice)
	case m.settled:
		c.report(AckUndone)
	case m.connection != 0 && !e.Redelivered:
		c.report(Unflagged)
	case !m.sent.Unordered:
		c.checkPlace(q, m)
	}
	for _, name := range m.sent.Queues { // A send reaches all its queues or none.
		c.queue(name).copies[e.Message].stored = true
	}
	m.connection, m.settling = q.connection, false
	q.waiting[e.Message] = m.sent.Priority
	delete(q.due, e.Message)
}

func (c *checker) checkPlace(q *queue, m *copyOf) {
	l, number := lane{m.sent.Message.Stream, m.sent.Priority}, m.sent.Message.Number
	if number < q.latest[l] || m.connection == 0 && number < q.newest[l] {
		c.report(OutOfOrder)
	}
	q.latest[l], q.newest[l] = number, max(number, q.newest[l])
	for _, priority := range q.due {
		if priority > l.priority {
			c.report(Overtaken)
			q.due = nil // Once is enough for a connection.
			return
		}
	}
}

func (c *checker) acknowledge(e Event) {
	q := c.queue(e.Queue)
	m := q.copies[e.Message]
	switch {
	case m == nil: // Its delivery has been reported.
	case e.Connection != "":
		c.acknowledgeShared(e, q, m)
	case e.Tx == "":
		m.settling, m.settled = true, m.settled || e.Kind == Acked
		delete(q.waiting, e.Message)
	case c.effective[e.Tx]:
		c.removals[e.Tx] = append(c.removals[e.Tx], m)
		delete(q.waiting, e.Message)
	}
}

// bury accounts for a dead letter, which left its queue at some time before.
func (c *checker) bury(e Event) {
	q := c.queue(e.Queue)
	switch m := q.copies[e.Message]; {
	case m == nil:
		c.report(Invented)
	case !m.settled || !m.handled:
		if c.DeadLetters++; !m.handled {
			c.report(DeadUnseen)
		}
		m.settling, m.settled = true, true
		delete(q.waiting, e.Message)
	}
}

func (c *checker) compare(e Event) {
	first, seen := c.digests[e.Index]
	switch {
	case !seen:
		c.digests[e.Index] = e
	case first.Sum != e.Sum:
		c.report(Diverged)
	case first.Node != e.Node:
		c.DigestsCompared++
	}
}

// findLosses looks for stored messages that left their queue without an acknowledgement.
func (c *checker) findLosses() {
	for position, e := range c.events {
		for _, name := range e.Queues {
			if m := c.queues[name].copies[e.Message]; m.stored && !m.settling {
				rule := Lost
				if e.Queue = name; e.Tx != "" {
					rule = TornTx
				}
				c.Violations = append(c.Violations, Violation{rule, position, e})
			}
		}
	}
}
