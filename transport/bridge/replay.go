package bridge

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// replayDelay is how long a queue has to be without a consumer before its messages go back. It covers
// a consumer that reconnects, or that is opened anew for each message.
const replayDelay = time.Second

// replays sends on the messages that the takers must leave, because of where they have been, once no consumer is
// nearer than one beyond this link. Each such hop brings a message nearer to a consumer, so it cannot go round.
type replays struct {
	f                *forwarder
	queues, patterns map[message.Destination]*replay
	// rivals are the consumers of queues that are here, or beyond other links.
	rivals   map[demandKey]*demand
	rivalsAt map[message.Destination]map[*demand]struct{}
	due      map[*replay]time.Time
	opened   int
}

// replay is the state of one destination that the other broker's consumers name.
type replay struct {
	destination message.Destination
	wanted      map[*demand]struct{}
	taker       *taker
}

func (r *replays) indexOf(d message.Destination) map[message.Destination]*replay {
	if d.IsPattern() {
		return r.patterns
	}
	return r.queues
}

func (r *replays) count(d *demand, destination message.Destination, change int) {
	index := r.indexOf(destination)
	p := index[destination]
	if p == nil {
		p = &replay{destination: destination, wanted: map[*demand]struct{}{}}
		index[destination] = p
	}
	if p.wanted[d] = struct{}{}; change < 0 {
		delete(p.wanted, d)
	}
	if r.reconsider(p, false); len(p.wanted) == 0 {
		p.stop()
		delete(index, destination)
		delete(r.due, p)
	}
}

func (p *replay) stop() {
	if p.taker != nil {
		p.taker.close()
		p.taker = nil
	}
}

func (r *replays) reconsider(p *replay, postpone bool) {
	if r.due == nil {
		r.due = map[*replay]time.Time{}
	}
	if _, waits := r.due[p]; postpone || !waits {
		r.due[p] = time.Now().Add(replayDelay)
	}
}

// rivalsKey is under which a rival is found: all patterns are together.
func rivalsKey(d message.Destination) message.Destination {
	if d.IsPattern() {
		return message.Destination{}
	}
	return d
}

func (r *replays) noteRival(d *demand) {
	if r.rivalsAt == nil {
		r.rivalsAt = map[message.Destination]map[*demand]struct{}{}
	}
	if old := r.rivals[d.key]; old != nil {
		delete(r.rivals, d.key)
		for _, destination := range old.destinations {
			key := rivalsKey(destination)
			if delete(r.rivalsAt[key], old); len(r.rivalsAt[key]) == 0 {
				delete(r.rivalsAt, key)
			}
			r.each(destination, func(p *replay) { r.reconsider(p, old.selector == "") })
		}
	}
	for _, destination := range d.destinations {
		if destination.Kind != message.Queue {
			continue
		}
		key := rivalsKey(destination)
		if r.rivals[d.key] = d; r.rivalsAt[key] == nil {
			r.rivalsAt[key] = map[*demand]struct{}{}
		}
		r.rivalsAt[key][d] = struct{}{}
		r.each(destination, func(p *replay) {
			p.stop()
			r.reconsider(p, false)
		})
	}
}

// each visits the replays that have a queue in common with d.
func (r *replays) each(d message.Destination, visit func(*replay)) {
	if p := r.queues[d]; p != nil {
		visit(p)
	}
	lists := []map[message.Destination]*replay{r.patterns}
	if d.IsPattern() {
		lists = append(lists, r.queues)
	}
	for _, list := range lists {
		for _, p := range list {
			if settings.Overlap(p.destination, d) {
				visit(p)
			}
		}
	}
}

func (r *replays) tick(now time.Time) {
	for p, due := range r.due {
		if now.After(due) {
			delete(r.due, p)
			p.stop()
			r.open(p)
		}
	}
}

// claim is a demand as a replay's filter asks it. Those without a selector have a nil one.
type claim struct {
	destinations []message.Destination
	selector     *selector.Selector
	hops         int
}

func claimOf(d *demand) claim {
	parsed, _ := selector.Parse(d.selector) // One that ferry cannot read is taken to match everything.
	return claim{d.destinations, parsed, len(d.path)}
}

func nearest(claims []claim, m *message.Message) (hops int, found bool) {
	for _, c := range claims {
		if (!found || c.hops < hops) && anyCovers(c.destinations, m.Destination) && c.selector.Matches(m, 0) {
			hops, found = c.hops, true
		}
	}
	return hops, found
}

func (r *replays) rivalsOf(destination message.Destination) (rivals []claim) {
	add := func(demands map[*demand]struct{}) {
		for d := range demands {
			if anyOverlaps(d.destinations, destination) {
				rivals = append(rivals, claimOf(d))
			}
		}
	}
	if !destination.IsPattern() {
		add(r.rivalsAt[destination])
		add(r.rivalsAt[message.Destination{}])
		return rivals
	}
	for _, demands := range r.rivalsAt {
		add(demands)
	}
	return rivals
}

func (r *replays) open(p *replay) {
	rivals := r.rivalsOf(p.destination)
	if slices.ContainsFunc(rivals, func(c claim) bool {
		return c.hops == 0 && c.selector == nil && anyCovers(c.destinations, p.destination)
	}) {
		return
	}
	var wanted []claim
	for d := range p.wanted {
		wanted = append(wanted, claimOf(d))
	}
	options, to := &r.f.options, r.f.conn.Broker.ID
	r.opened++
	p.taker = new(taker)
	s := broker.Subscription{Destination: p.destination, Prefetch: r.f.prefetch(), Priority: networkPriority, Context: p.taker}
	p.taker.consumer = r.f.subscribe(s, broker.MessageFilter{Name: fmt.Sprint(r.f.id, " replay ", r.opened), Accept: func(m *message.Message) bool {
		if !options.letsReplay(codec.BrokerPath(m), to) || !options.permits(m.Destination) {
			return false
		}
		ours, isWanted := nearest(wanted, m)
		theirs, hasRival := nearest(rivals, m)
		return isWanted && (!hasRival || ours <= theirs)
	}})
}
