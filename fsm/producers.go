package fsm

import (
	"hash/maphash"
	"math"
	"strings"

	"github.com/ferrymq/ferry/fsm/internal/ordered"
	"github.com/ferrymq/ferry/fsm/internal/wire"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// closedProducerTicks covers a resend that was in flight when its producer closed.
	closedProducerTicks = 6
	// maxActiveProducers bounds what a tick or a View has to look at.
	maxActiveProducers     = 4096
	activeProducerOverhead = 256
	// fewRuns is the most that a producer may have and be packed just to make room.
	fewRuns = 64
	// So many packed producers are checked for their end at each tick, and for each one that is added.
	sweptPerTick     = 16384
	sweptPerProducer = 4
)

// ticks counts the tick records since this replica started. Only differences are replicated.
type ticks int32

// age is what decides when a producer, or its window for a temporary destination, is forgotten.
type age struct {
	heard   ticks
	checked ticks // when it last lost the windows that it had to
	closed  bool
}

// packedProducer has the windows in their stored form.
type packedProducer struct {
	windows string
	age
}

// producerTable remembers the producers. Each is either active, or packed into little memory that a View can share.
// A packed one is not told of ticks: what they did to it is worked out when it is next read. Which producers are
// packed, and which forgotten ones still take memory, differs between replicas and changes no result.
type producerTable struct {
	active    map[string]*producer
	packed    ordered.Map[string, packedProducer]
	footprint footprint // of the packed
	// hashes counts the packed by a hash of their names, so that a new producer is known as such without a search.
	hashes map[uint32]uint32
	buffer []byte

	now, horizon ticks  // Those last heard before the horizon are forgotten.
	sweepFrom    string // the next name to check
	sweepOwed    int

	temporaries ordered.Map[message.Destination, temporary]
	dropped     []message.Destination // the temporaries that have no queue left, until the next tick
}

// temporary says when the last tick was at which a temporary destination did not exist.
type temporary struct {
	queues   int32
	absentAt ticks
}

func newProducerTable() producerTable {
	return producerTable{
		active: map[string]*producer{}, packed: ordered.New[string, packedProducer](), horizon: math.MinInt32,
		hashes:      map[uint32]uint32{},
		temporaries: ordered.NewFunc[message.Destination, temporary](compareDestinations),
	}
}

var nameSeed = maphash.MakeSeed()

func hashOf(name string) uint32 { return uint32(maphash.String(nameSeed, name)) }

func (t *producerTable) forgot(a age) bool {
	return a.heard < t.horizon || a.closed && t.now-a.heard > closedProducerTicks
}

// find returns a producer, which it makes active, or nil.
func (t *producerTable) find(name string) *producer {
	if p := t.active[name]; p != nil || t.packed.Len() == 0 || t.hashes[hashOf(name)] == 0 {
		return p
	}
	packed, ok := t.packed.Get(name)
	if !ok {
		return nil
	}
	if t.discard(name); t.forgot(packed.age) {
		return nil
	}
	p := new(producer)
	t.unpack(packed, p)
	t.activate(name, p)
	return p
}

func (t *producerTable) activate(name string, p *producer) {
	if len(t.active) >= maxActiveProducers {
		tries := 0
		for other, p := range t.active {
			if tries++; p.runs <= fewRuns {
				t.pack(other, p)
				break
			} else if tries == fewRuns {
				break
			}
		}
	}
	t.active[strings.Clone(name)] = p
}

func (t *producerTable) pack(name string, p *producer) {
	data := append(t.buffer[:0], name...)
	for _, w := range p.windows {
		data = w.appendRuns(appendNumbers(appendDestination(data, w.destination), uint64(len(w.runs))))
	}
	whole := string(data)
	t.buffer = data
	delete(t.active, name)
	t.packed.Set(whole[:len(name)], packedProducer{whole[len(name):], p.age})
	t.footprint.add(producerOverhead, len(whole))
	t.hashes[hashOf(name)]++
	if t.sweepOwed += sweptPerProducer; t.sweepOwed >= 64*sweptPerProducer {
		t.sweep(t.sweepOwed)
	}
}

// unpack reuses the room in p.
func (t *producerTable) unpack(packed packedProducer, p *producer) {
	*p = producer{windows: p.windows[:0], age: packed.age}
	for r := wire.NewReader([]byte(packed.windows)); r.Len() > 0; {
		w := window{destination: readDestination(&r).Clone()}
		w.runs = make([]run, r.Count())
		for i := range w.runs {
			w.runs[i] = readRun(&r)
		}
		p.windows = append(p.windows, w)
		p.count(w)
	}
	t.dropGoneWindows(p)
}

func (t *producerTable) discard(name string) {
	packed, _ := t.packed.Delete(name)
	t.footprint.remove(producerOverhead, len(name)+len(packed.windows))
	hash := hashOf(name)
	if t.hashes[hash]--; t.hashes[hash] == 0 {
		delete(t.hashes, hash)
	}
}

// sweep frees the memory of the forgotten among the next n packed producers.
func (t *producerTable) sweep(n int) {
	var forgotten []string
	from := t.sweepFrom
	t.sweepFrom, t.sweepOwed = "", 0
	for name, packed := range t.packed.From(from) {
		if n--; n < 0 {
			t.sweepFrom = name
			break
		}
		if t.forgot(packed.age) {
			forgotten = append(forgotten, name)
		}
	}
	for _, name := range forgotten {
		t.discard(name)
	}
}

// dropGoneWindows is for a server that replies to one temporary queue after another, and so is never silent.
func (t *producerTable) dropGoneWindows(p *producer) {
	if p.checked == t.now {
		return
	}
	p.dropWindows(func(w window) bool {
		if !w.destination.Kind.IsTemporary() {
			return false
		}
		known, ok := t.temporaries.Get(w.destination)
		return !ok || known.absentAt > p.checked
	})
	p.checked = t.now
}

// countQueue notes that a queue has come or gone.
func (t *producerTable) countQueue(d *Declaration, change int32) {
	if d.Role != Plain || !d.Destination.Kind.IsTemporary() {
		return
	}
	known, ok := t.temporaries.Get(d.Destination)
	if !ok {
		known.absentAt = t.now
	}
	if known.queues += change; known.queues == 0 && known.absentAt == t.now {
		t.temporaries.Delete(d.Destination)
		return
	}
	if t.temporaries.Set(d.Destination, known); known.queues == 0 {
		t.dropped = append(t.dropped, d.Destination)
	}
}

// tick ages the producers. Ticks come only from a serving leader, so neither an outage
// nor a jump of the clock makes the cluster forget a send that is about to be repeated.
func (t *producerTable) tick(keep uint64) {
	t.now++
	t.horizon = max(t.horizon, t.now-ticks(min(keep, math.MaxInt32)))
	for _, d := range t.dropped {
		if known, _ := t.temporaries.Get(d); known.queues == 0 {
			t.temporaries.Delete(d)
		}
	}
	t.dropped = nil
	for name, p := range t.active {
		if t.dropGoneWindows(p); t.forgot(p.age) {
			delete(t.active, name)
		} else if t.now-p.heard > 1 {
			t.pack(name, p)
		}
	}
	t.sweep(sweptPerTick)
}

// freeze returns a copy in which all producers are packed.
func (t *producerTable) freeze() producerTable {
	for name, p := range t.active {
		t.pack(name, p)
	}
	t.buffer = nil
	return producerTable{packed: t.packed.Clone(), temporaries: t.temporaries.Clone(), now: t.now, horizon: t.horizon}
}

// all yields the producers of a frozen table by name. Each is good only during the call.
func (t *producerTable) all(yield func(string, *producer) bool) {
	var p producer
	for name, packed := range t.packed.All {
		if !t.forgot(packed.age) {
			if t.unpack(packed, &p); !yield(name, &p) {
				return
			}
		}
	}
}
