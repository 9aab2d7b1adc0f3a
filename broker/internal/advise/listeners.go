package advise

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// turn bounds the advisories that one listener is given each time the lock is held.
	turn = 256
	// maxBehind is how many advisories may wait for a listener, besides its replay and what its buffer holds.
	maxBehind  = 1 << 16
	fullPause  = 20 * time.Millisecond
	largeCount = 64 << 10 // the bytes that count as one more advisory
)

// listener is a consumer of advisory topics.
type listener struct {
	consumer *consume.Consumer
	patterns []message.Destination
	kinds    advisory.Kinds
	backlog  deque.Deque[*advice]
	weight   int // of the backlog
}

// listen follows a change of a consumer's topics, and replays what exists for those that are new.
func (a *Advisor) listen(c *consume.Consumer) {
	l, added := a.listeners[c], &listener{consumer: c}
	if l == nil {
		l = &listener{consumer: c}
	}
	before := l.patterns
	l.patterns, l.kinds = nil, 0
	for _, d := range c.Sources() {
		// A session of MQTT's that outlives its connection has no place for what is not stored.
		if kinds := advisory.HeardBy(d.Name); kinds != 0 && d.Kind == message.Topic && !c.Closed() && (c.Durable() == nil || !c.Options.Destination.IsZero()) {
			if l.patterns, l.kinds = append(l.patterns, d), l.kinds|kinds; !slices.Contains(before, d) {
				added.patterns, added.kinds = append(added.patterns, d), added.kinds|kinds
			}
		}
	}
	if a.listeners[c] = l; l.kinds == 0 {
		delete(a.listeners, c)
		delete(a.behind, l)
	}
	if a.Reconfigure(); !c.Options.Retroactive {
		added.kinds &^= advisory.NewLeader // That is past, and not something that exists.
	}
	a.replay(added.kinds&a.heard, func(item *advice) {
		if added.hears(item) {
			l.backlog.Push(item)
			a.behind[l] = struct{}{}
		}
	})
}

func (l *listener) hears(item *advice) bool {
	return l.kinds&item.kind != 0 &&
		slices.ContainsFunc(l.patterns, func(pattern message.Destination) bool { return settings.Overlap(pattern, item.topic) }) &&
		item.visibleTo(l.consumer.Receiver.Caller)
}

// publish is for what has just happened. It takes nil for nothing.
func (a *Advisor) publish(item *advice) {
	if item == nil || a.heard&item.kind == 0 {
		return
	}
	item.weight = 1 + item.size/largeCount
	if a.Settings.Routing().CopiesFrom(item.topic) && !a.Publisher.Forward(a.compose(item)) {
		return
	}
	for _, l := range a.listeners {
		if l.hears(item) {
			l.backlog.Push(item)
			l.weight += item.weight
			a.behind[l] = struct{}{}
		}
	}
}

// catchUp gives each listener that is behind a turn, as far as its buffer has space.
func (a *Advisor) catchUp() {
	pause := fullPause
	for l := range a.behind {
		c := l.consumer
		for n := 0; l.backlog.Len() > 0 && !c.Closed() && c.Buffer().HasSpace(); n++ {
			if n == turn {
				pause = 0
				break
			}
			item := l.backlog.Pop()
			if l.weight -= item.weight; c.Selects(a.compose(item)) {
				if item.shared == nil {
					item.shared = &live.Message{Data: live.Encode(item.message), Destination: item.topic, Gate: a.Term.Last()}
				}
				c.Buffer().Push(item.shared, message.DefaultPriority)
			}
		}
		if l.weight > maxBehind {
			c.Receiver.Caller.Abort(refusal.LimitReached.Errorf("the client has stopped reading its advisories"))
		}
		if l.backlog.Len() == 0 || c.Closed() {
			l.backlog = deque.Deque[*advice]{}
			delete(a.behind, l)
		}
	}
	if len(a.behind) > 0 {
		a.Term.Schedule(&a.resume, pause, a.catchUp)
	}
}

// compose makes an advisory's message, once.
func (a *Advisor) compose(item *advice) *message.Message {
	if item.message != nil {
		return item.message
	}
	m, origin, now := item.copyOf, a.origin(), a.Term.Now()
	if m == nil {
		m = &message.Message{Timestamp: now, Serial: uint64(a.Term.NextSerial(now)), Priority: message.DefaultPriority, Properties: item.properties}
		m.Properties.Set("originBrokerId", message.String(origin.ID))
		m.Properties.Set("originBrokerName", message.String(origin.Name))
		m.Properties.Set("originBrokerURL", message.String(origin.URL))
		item.payload.Attach(m)
	}
	m.Destination, item.message = item.topic, m
	return m
}
