package census

import (
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Consumer is the row of a consumer. Its figures are those of the last Survey or Recount.
type Consumer struct {
	Health Health
	Search string // its texts, in lower case
	report.Consumer
	// Sources are the names and patterns that it asked for, or its durable subscription's topics.
	Sources []message.Destination
	Durable bool
	// HoldsSince is when it last settled a message, or began to hold one.
	HoldsSince int64

	consumer         *consume.Consumer
	topics, patterns []*Destination // that it is a live subscriber of
	settled          int64
	wait             wait
}

// Key makes a Consumer a listing.Row.
func (c *Consumer) Key() string { return c.ID }

// ClientOf says who a caller is.
func ClientOf(c *caller.Caller) report.Client {
	return report.Client{Protocol: c.Protocol.String(), Address: c.RemoteAddress, User: c.UserName(), ClientID: c.ClientID}
}

// readConsumer takes in a consumer that has opened, closed or changed its topics.
func (c *Census) readConsumer(consumer *consume.Consumer) {
	v := &c.view
	row := v.byConsumer[consumer]
	if row == nil {
		if consumer.Closed() || c.Sessions.Of(consumer.Receiver.Caller) == nil { // The node's own are not listed.
			return
		}
		by, o := consumer.Receiver.Caller, &consumer.Options
		row = &Consumer{consumer: consumer, Consumer: report.Consumer{
			ID: fmt.Sprintf("%s/%d", by.ID, consumer.Number), Connection: by.ID, Client: ClientOf(by),
			Selector: selector.AsWritten(o.Selector), Exclusive: o.Exclusive, Browser: o.Browse,
		}}
		v.byConsumer[consumer] = row
		v.Consumers.Add(row)
	}
	before := row.topics
	if row.topics, row.patterns = nil, nil; consumer.Closed() {
		delete(v.byConsumer, consumer)
		v.Consumers.Remove(row)
	} else {
		c.subscribe(row)
		row.name()
		row.recount(v.Now, nil)
	}
	for _, d := range before {
		d.subscribers--
		c.recount(d)
	}
}

func (c *Census) subscribe(row *Consumer) {
	for _, topic := range row.consumer.LiveTopics() {
		d := c.view.row(topic.String(), topic)
		if row.topics = append(row.topics, d); topic.IsPattern() {
			row.patterns = append(row.patterns, d)
		} else {
			d.tallied = true
			c.Publisher.Tallies.Keep(topic)
		}
		d.subscribers++
		c.recount(d)
	}
}

func (v *View) patternsOf(buffer *live.Buffer) []*Destination {
	if row := v.byConsumer[consume.Behind(buffer)]; row != nil {
		return row.patterns
	}
	return nil
}

func (c *Consumer) name() {
	if durable := c.consumer.Durable(); durable != nil {
		c.Sources, c.Durable, c.Destination = GuardsOf(durable), true, durable.AdminName()
	} else if c.Sources = c.consumer.Sources(); !c.Durable {
		c.Destination = Join(c.Sources)
	}
	c.Search = strings.ToLower(strings.Join([]string{c.Destination, c.ID, c.Address, c.User, c.ClientID, c.Protocol, c.Selector}, "\n"))
}

// Join writes destinations as a composite.
func Join(destinations []message.Destination) string {
	names := make([]string, len(destinations))
	for i, d := range destinations {
		names[i] = d.String()
	}
	return strings.Join(names, ",")
}

// Recount reads the figures of some consumers again. It is called while Read runs, without the broker's lock.
func (c *Census) Recount(rows []*Consumer) {
	// What a consumer has acknowledged in an open transaction is still its own.
	inTransactions, walked := map[*consume.Consumer]int{}, map[*caller.Caller]bool{}
	InTurns(c.Term, rows, func(row *Consumer) {
		if by := row.consumer.Receiver.Caller; row.consumer.Status().Delivered > 0 && !walked[by] {
			if s := c.Sessions.Of(by); s != nil && s.Transactions.Count() > 0 {
				walked[by] = true
				s.Transactions.CountHeld(inTransactions)
			}
		}
		row.recount(c.view.Now, inTransactions)
	})
}

func (c *Consumer) recount(now int64, inTransactions map[*consume.Consumer]int) {
	status := c.consumer.Status()
	c.Prefetch, c.Delivered, c.Unacknowledged = status.Prefetch, status.Delivered, status.Unsettled+inTransactions[c.consumer]
	settled := int64(status.Delivered) + int64(status.Unwritten-c.Unacknowledged)
	c.wait.observe(now, c.Unacknowledged > 0 && !c.Browser, settled > c.settled)
	c.settled, c.HoldsSince = settled, c.wait.since
	switch {
	case c.wait.isTooLong(now):
		c.Health = Stuck
	case c.Delivered > 0 || c.Unacknowledged > 0:
		c.Health = Active
	default:
		c.Health = Idle
	}
}

// DescribeConsumer returns a row as operators see it.
func (v *View) DescribeConsumer(c *Consumer) report.Consumer {
	described := c.Consumer
	if described.State = c.Health.Word(); c.HoldsSince != 0 {
		described.Silent = float64(v.Now-c.HoldsSince) / 1000
	}
	return described
}

// Holder returns the consumer that holds most of a destination's messages, or nil. It needs the broker's lock.
func (v *View) Holder(d *Destination) (most *Consumer) {
	if d.queue == nil {
		return nil
	}
	for _, a := range d.queue.Attachments() {
		if c := v.byConsumer[consume.At(a)]; c != nil && c.Unacknowledged > 0 && (most == nil || c.Unacknowledged > most.Unacknowledged) {
			most = c
		}
	}
	return most
}
