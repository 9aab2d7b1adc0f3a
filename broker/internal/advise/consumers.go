package advise

import (
	"fmt"
	"hash/crc32"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const consumerKinds = advisory.Consumers | advisory.VirtualConsumers

// announced is a consumer as one kind of advisory has shown it.
type announced struct {
	*advisory.Consumer
	kind advisory.Kinds
}

func (x announced) key() [2]string {
	return [2]string{x.ID, x.kind.Topic(message.Destination(x.Destination)).Name}
}

// announcements returns a consumer under its own destinations, and then under those that feed them.
func announcements(c *consume.Consumer) (all []announced) {
	for _, info := range describe(c) {
		all = append(all, announced{info, advisory.Consumers})
	}
	if len(all) == 0 {
		return nil
	}
	for _, feeder := range c.Feeders() {
		virtual := *all[0].Consumer
		virtual.Destination = advisory.Name(feeder)
		all = append(all, announced{&virtual, advisory.VirtualConsumers})
	}
	return all
}

// describe returns a consumer as advisories show it. One of MQTT's is a consumer for each of its filters, as in ActiveMQ.
func describe(c *consume.Consumer) (all []*advisory.Consumer) {
	o, by := &c.Options, c.Receiver.Caller
	sources := []message.Destination{o.Destination}
	if o.Destination.IsZero() {
		sources = c.Sources()
	}
	for _, d := range sources {
		if advisory.IsTopic(d) {
			continue
		}
		id := c.ID()
		if o.Destination.IsZero() {
			id = fmt.Sprintf("%s:%d:%d", by.Name(), c.Number, crc32.ChecksumIEEE([]byte(d.Name)))
		}
		all = append(all, &advisory.Consumer{
			ID: id, Destination: advisory.Name(d), Selector: o.Selector, ClientID: by.ClientID, Durable: o.Durable,
			Prefetch: c.Status().Prefetch, PendingLimit: o.PendingLimit, Priority: o.Priority,
			NoLocal: o.NoLocal, Exclusive: o.Exclusive, Retroactive: o.Retroactive, Browser: o.Browse, Network: o.Network,
		})
	}
	return all
}

func (a *Advisor) keepConsumers(wanted bool) {
	if !wanted {
		a.consumers = nil
	} else if a.consumers == nil {
		a.consumers = map[*consume.Consumer][]announced{}
		for _, s := range a.Sessions.All() {
			for c := range s.Receiver.Consumers() {
				a.consumers[c] = announcements(c)
			}
		}
	}
}

// consumerChanged announces the difference between a consumer and what was last said of it.
func (a *Advisor) consumerChanged(c *consume.Consumer) {
	if c.Hears() != 0 {
		a.listen(c)
	}
	if a.topics != nil && !c.Closed() {
		a.topicsUsed(c.Sources()...)
	}
	if a.consumers == nil {
		return
	}
	before := a.consumers[c]
	var now []announced
	if delete(a.consumers, c); !c.Closed() {
		now = announcements(c)
		a.consumers[c] = now
	}
	for ended, lists := range [2][2][]announced{{now, before}, {before, now}} {
		unchanged := map[[2]string]bool{}
		for _, info := range lists[1] {
			unchanged[info.key()] = true
		}
		for _, info := range lists[0] {
			if !unchanged[info.key()] {
				a.logConsumer(c, info, ended == 1)
				a.publish(a.consumerAdvice(c, info, ended == 1, nil))
			}
		}
	}
}

// consumerAdvice uses and fills counts, if that is not nil.
func (a *Advisor) consumerAdvice(c *consume.Consumer, info announced, ended bool, counts map[message.Destination]int) *advice {
	if a.heard&info.kind == 0 {
		return nil
	}
	d := message.Destination(info.Destination)
	count, known := counts[d]
	if !known {
		if count = a.ConsumerCount(d); counts != nil {
			counts[d] = count
		}
	}
	item := about(info.kind, d, c.Receiver.Caller.UserName())
	if ended {
		item.payload.Removed = &advisory.Removed{Consumer: info.ID}
	} else {
		item.payload.Consumer = info.Consumer
	}
	return item.with("consumerCount", message.Int(int32(count)))
}

func (a *Advisor) slow(c *consume.Consumer) {
	for _, info := range describe(c) {
		item := about(advisory.SlowConsumer, message.Destination(info.Destination), c.Receiver.Caller.UserName())
		item.payload.Consumer = info
		a.publish(item.with("consumerId", message.String(info.ID)))
	}
}

func (a *Advisor) unsubscribed(q *fsm.Declaration) {
	for _, f := range q.Filters {
		d := message.Destination{Kind: message.Topic, Name: f.Pattern}
		item := about(advisory.Consumers, d, q.User)
		item.payload.Unsubscribed = &advisory.Unsubscribed{ClientID: q.Owner, Name: q.Name}
		a.publish(item.with("consumerCount", message.Int(int32(a.ConsumerCount(d)))))
	}
}
