package bridge

import (
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// idleOutboxLife is how long an empty outbox waits for another message before it is dropped.
	idleOutboxLife = time.Minute
	recountEvery   = time.Second
	// A stream that was refused starts again after a pause, and with few messages at a time.
	refusalRetry    = 500 * time.Millisecond
	restartPrefetch = 8
)

// stream is a consumer whose messages are written to the link.
type stream struct {
	consumer *broker.Consumer
	closed   bool
	// outbox is nil for live topics and temporary destinations. Otherwise the stream is the epoch-th to read it.
	outbox   *outbox
	epoch    int64
	prefetch int
}

func (s *stream) close() {
	if s.closed = true; s.consumer != nil {
		s.consumer.Close(0)
	}
}

// outbox is where a queue's messages, or those of the durable topics, wait until the other broker has stored them.
// Moving a message there is committed before it is sent, so that no consumer here can get one that may be there too.
type outbox struct {
	name    string
	queue   message.Destination // zero for the topics
	stream  *stream             // nil until it is opened, and after a refusal
	retryAt time.Time
	length  int
	usedAt  time.Time
	// waiting are deliveries to takers, which stay in their queue until there is room here.
	waiting []waitingRun
}

type waitingRun struct {
	taker *taker
	tags  []broker.Tag
}

// outboxes moves what the takers get into the link's outboxes, and keeps a stream open on each.
type outboxes struct {
	f         *forwarder
	byName    map[string]*outbox
	byQueue   map[message.Destination]*outbox
	hungry    map[*outbox]struct{} // that have deliveries waiting
	epochs    int64
	countedAt time.Time
}

func (x *outboxes) named(name string) *outbox {
	o := x.byName[name]
	if o == nil {
		o = &outbox{name: name, usedAt: time.Now()}
		if x.byName[name] = o; name != broker.TopicsOutbox {
			o.queue = message.ParseDestination(name)
			x.byQueue[o.queue] = o
		}
	}
	return o
}

func (x *outboxes) add(t *taker, queue message.Destination, tag broker.Tag) {
	o := x.byQueue[queue]
	if o == nil {
		o = x.named(queue.String())
	}
	if n := len(o.waiting); n == 0 || o.waiting[n-1].taker != t {
		o.waiting = append(o.waiting, waitingRun{taker: t})
		x.hungry[o] = struct{}{}
	}
	run := &o.waiting[len(o.waiting)-1]
	run.tags = append(run.tags, tag)
}

// fill moves waiting deliveries into the outboxes that have room.
func (x *outboxes) fill() error {
	for o := range x.hungry {
		for len(o.waiting) > 0 && (o.length < x.f.prefetch() || o.waiting[0].taker.closed) {
			run := &o.waiting[0]
			n := len(run.tags)
			if !run.taker.closed {
				n = min(n, x.f.prefetch()-o.length)
				if err := x.f.session.MoveToOutbox(run.taker.consumer, run.tags[:n]); err != nil {
					return err
				}
				o.length, o.usedAt = o.length+n, time.Now()
				x.open(o)
			}
			if run.tags = run.tags[n:]; len(run.tags) == 0 {
				o.waiting = o.waiting[1:]
			}
		}
		if len(o.waiting) == 0 {
			o.waiting = nil
			delete(x.hungry, o)
		}
	}
	return nil
}

func (x *outboxes) open(o *outbox) {
	if o.stream != nil || time.Now().Before(o.retryAt) || o.queue.IsZero() && x.f.topics.holdsBack() {
		return
	}
	x.epochs++
	s := &stream{outbox: o, epoch: x.epochs, prefetch: x.f.prefetch()}
	if !o.retryAt.IsZero() {
		s.prefetch = min(s.prefetch, restartPrefetch)
	}
	s.consumer = x.f.subscribe(broker.Subscription{Durable: o.name, Resume: true, Prefetch: s.prefetch, Context: s}, broker.MessageFilter{})
	if s.consumer != nil {
		o.stream = s
	}
}

// restart has an outbox's messages sent again from the first, after a pause.
func (o *outbox) restart() {
	o.stream.close()
	o.stream, o.retryAt = nil, time.Now().Add(refusalRetry)
}

// recount learns the outboxes from the broker, where messages also expire and operators move them.
func (x *outboxes) recount() {
	x.countedAt = time.Now()
	lengths := x.f.session.Outboxes()
	for name := range lengths {
		x.named(name)
	}
	for name, o := range x.byName {
		length, exists := lengths[name]
		if o.length = length; length > 0 {
			o.usedAt = x.countedAt
		}
		switch {
		case exists && !x.isSpent(o):
			x.open(o)
		case len(o.waiting) == 0:
			x.retire(o)
		}
	}
}

func (x *outboxes) isSpent(o *outbox) bool {
	if o.queue.IsZero() {
		return o.length == 0 && x.f.topics.storesNothing()
	}
	return len(o.waiting) == 0 && x.countedAt.Sub(o.usedAt) > idleOutboxLife
}

func (x *outboxes) retire(o *outbox) {
	if o.stream != nil {
		o.stream.close()
	}
	x.f.session.DropOutbox(o.name)
	delete(x.byName, o.name)
	delete(x.byQueue, o.queue)
}

func (x *outboxes) tick(now time.Time) {
	if x.countedAt.IsZero() { // The link has not begun.
		return
	}
	if now.Sub(x.countedAt) >= recountEvery {
		x.recount()
	}
	for _, o := range x.byName {
		if !o.retryAt.IsZero() {
			x.open(o)
		}
	}
}
