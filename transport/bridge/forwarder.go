package bridge

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// tick is the step in which a forwarder tries again and tidies up.
const tick = 250 * time.Millisecond

// forwarder consumes here on behalf of the other broker's consumers. The reader, the pump and a ticker share it.
// Its own methods take the lock, which is never held while writing, and those of its parts expect it.
type forwarder struct {
	*link
	advisories advisories

	mu       sync.Mutex
	demands  map[demandKey]*demand
	queues   queueTakers
	replays  replays
	topics   topicFeeds
	proxies  proxies
	outboxes outboxes
	window   window
}

func newForwarder(l *link) *forwarder {
	f := &forwarder{link: l, advisories: advisories{link: l}, demands: map[demandKey]*demand{}}
	f.queues = queueTakers{f: f, takers: map[takerKey]*taker{}}
	f.replays = replays{f: f, queues: map[message.Destination]*replay{}, patterns: map[message.Destination]*replay{}, rivals: map[demandKey]*demand{}}
	f.topics = topicFeeds{f: f, live: map[string]int{}, durable: map[string]int{}, heard: map[demandKey]bool{}}
	f.proxies = proxies{f: f, open: map[message.Destination]*stream{}}
	f.outboxes = outboxes{f: f, byName: map[string]*outbox{}, byQueue: map[message.Destination]*outbox{}, hungry: map[*outbox]struct{}{}}
	f.window.limit = f.prefetch()
	return f
}

func (f *forwarder) prefetch() int { return f.options.prefetchTo(f.conn.Broker) }

// begin sends what the last connection left, and takes what needs no demand.
func (f *forwarder) begin() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proxies.begin()
	f.outboxes.recount()
	for _, d := range f.topics.remembered() {
		f.apply(d)
	}
	for _, d := range f.options.Static {
		if f.options.permits(d) {
			f.count(&demand{}, d, 1)
		}
	}
	for _, d := range f.options.Durable {
		f.topics.count(d, true, 1)
	}
	return f.topics.subscribe()
}

// update takes in what the other broker says of one consumer or durable subscription.
func (f *forwarder) update(d *demand) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.change(d)
	return nil
}

func (f *forwarder) change(d *demand) {
	if len(d.destinations) == 0 && f.demands[d.key] == nil {
		return
	}
	if d.key.isDurable() {
		f.topics.remember(d, f.demands[d.key])
	}
	f.apply(d)
}

func (f *forwarder) apply(d *demand) {
	old := cmp.Or(f.demands[d.key], &demand{})
	if f.demands[d.key] = d; len(d.destinations) == 0 {
		delete(f.demands, d.key)
	}
	for _, destination := range d.destinations {
		f.count(d, destination, 1)
	}
	for _, destination := range old.destinations {
		f.count(old, destination, -1)
	}
	f.record.consumers.Store(int64(len(f.demands)))
	f.hub.publish(f.link, d)
}

// count adds a demand to those for one destination, or takes it away.
func (f *forwarder) count(d *demand, destination message.Destination, change int) {
	if destination.Kind == message.Topic {
		f.topics.count(destination, d.key.isDurable(), change)
		return
	}
	f.queues.count(d, destination, change)
	if f.options.Replay && len(d.path) > 0 {
		f.replays.count(d, destination, change)
	}
}

// syncDurables takes in the list of all the other broker's durable subscriptions, and drops those that have gone.
func (f *forwarder) syncDurables(list *codec.BrokerSubscriptionInfo) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.options.StaticBridge {
		return nil
	}
	for _, object := range list.Subscriptions {
		if info, ok := object.(*codec.ConsumerInfo); ok && info.SubscriptionName != "" {
			if d := f.advisories.demandOf(info); d != nil {
				f.change(d)
			}
		}
	}
	// ActiveMQ lists only the topics that its options include by name.
	listed := f.options.Included
	if f.conn.Broker.Ferry || f.record.dialled && len(listed) == 0 {
		listed = everything
	}
	for key, d := range f.demands {
		if key.isDurable() && !f.topics.heard[key] && len(d.path) == 1 && len(d.destinations) == 1 && anyCovers(listed, d.destinations[0]) {
			f.change(&demand{key: key})
		}
	}
	return nil
}

// noteRival takes in a consumer that is not beyond this link.
func (f *forwarder) noteRival(d *demand) {
	if f.options.Replay && !d.key.isDurable() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.replays.noteRival(d)
	}
}

// flushAcks acts on what was gathered from the frames that have been read.
func (f *forwarder) flushAcks() error {
	if !f.forwards || !f.begun {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.flush()
	return cmp.Or(f.topics.subscribe(), f.outboxes.fill())
}

func (f *forwarder) tickUntil(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			if err := f.tick(now); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *forwarder) tick(now time.Time) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queues.retry()
	f.replays.tick(now)
	f.proxies.tick(now)
	f.outboxes.tick(now)
	return f.outboxes.fill()
}

// take opens a consumer, which advisories show as standing for the other broker.
func (f *forwarder) take(s broker.Subscription, filter broker.MessageFilter) (*broker.Consumer, error) {
	s.Network = advisory.Network{Subscription: true, BrokerPath: []string{f.conn.Broker.ID}}
	return f.session.Take(s, filter)
}

// subscribe opens a consumer. What is refused, for want of a right or of room, shows as the bridge's last error.
func (f *forwarder) subscribe(s broker.Subscription, filter broker.MessageFilter) *broker.Consumer {
	consumer, err := f.take(s, filter)
	if err != nil && broker.CodeOf(err) != broker.Unavailable {
		f.record.failed(fmt.Errorf("cannot consume for the other broker: %w", err))
	}
	return consumer
}
