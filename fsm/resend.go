package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// keptRuns is how many of a producer's newest runs are always remembered. One that numbers its sends without
	// gaps needs a single run, and one that takes turns between destinations needs a run for each send.
	keptRuns = 32768
	// closedProducerTicks covers a resend that was in flight when its producer closed.
	closedProducerTicks = 6
)

// Identity is what makes a send recognisable when it is repeated.
type Identity struct {
	Producer  string
	Sequence  uint64
	Duplicate DuplicateID
}

// run is a range of sequence numbers that were all stored. Keeping exact ranges instead of
// a high-water mark means that a number which was skipped, or rolled back, still counts as new.
type run struct{ first, last uint64 }

type window struct {
	destination message.Destination
	runs        []run
}

func (w *window) search(sequence uint64) (int, bool) {
	if n := len(w.runs); n == 0 || w.runs[n-1].last < sequence {
		return n, false
	}
	i, _ := slices.BinarySearchFunc(w.runs, sequence, func(r run, n uint64) int { return cmp.Compare(r.last, n) })
	return i, w.runs[i].first <= sequence
}

func (w *window) add(sequence uint64) {
	i, found := w.search(sequence)
	if found {
		return
	}
	extendsPrevious := i > 0 && w.runs[i-1].last+1 == sequence
	extendsNext := i < len(w.runs) && w.runs[i].first-1 == sequence
	switch {
	case extendsPrevious && extendsNext:
		w.runs[i-1].last = w.runs[i].last
		w.runs = slices.Delete(w.runs, i, i+1)
	case extendsPrevious:
		w.runs[i-1].last = sequence
	case extendsNext:
		w.runs[i].first = sequence
	default:
		w.runs = slices.Insert(w.runs, i, run{sequence, sequence})
	}
}

// producer is forgotten only after it has been silent for long, never to make room for another.
type producer struct {
	windows []window // by destination
	runs    int      // in all of them
	highest uint64   // no window holds a higher number, so a new send needs no search
	silence uint64   // in ticks
	closed  bool
}

func compareDestinations(a, b message.Destination) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
}

func (p *producer) search(d message.Destination) (int, bool) {
	return slices.BinarySearchFunc(p.windows, d, func(w window, d message.Destination) int {
		return compareDestinations(w.destination, d)
	})
}

func (p *producer) add(d message.Destination, sequence uint64) {
	i, ok := p.search(d)
	if !ok {
		p.windows = slices.Insert(p.windows, i, window{destination: d.Clone()})
	}
	w := &p.windows[i]
	before := len(w.runs)
	w.add(sequence)
	p.highest = max(p.highest, sequence)
	if p.runs += len(w.runs) - before; p.runs > 2*keptRuns {
		p.forgetOldest()
	}
}

// forgetOldest keeps the keptRuns runs with the highest numbers.
func (p *producer) forgetOldest() {
	ends := make([]uint64, 0, p.runs)
	for _, w := range p.windows {
		for _, r := range w.runs {
			ends = append(ends, r.last)
		}
	}
	slices.Sort(ends)
	oldestKept := ends[len(ends)-keptRuns]
	firstTie, _ := slices.BinarySearch(ends, oldestKept)
	tiesToDrop := len(ends) - keptRuns - firstTie
	for i := range p.windows {
		w := &p.windows[i]
		n, _ := w.search(oldestKept)
		if tiesToDrop > 0 && n < len(w.runs) && w.runs[n].last == oldestKept {
			n, tiesToDrop = n+1, tiesToDrop-1
		}
		w.runs = slices.Clone(w.runs[n:])
	}
	p.dropWindows(func(w window) bool { return len(w.runs) == 0 })
}

func (p *producer) dropWindows(drop func(window) bool) {
	p.windows, p.runs, p.highest = slices.DeleteFunc(p.windows, drop), 0, 0
	for _, w := range p.windows {
		p.count(w)
	}
}

// count adds a window to the producer's totals.
func (p *producer) count(w window) {
	if p.runs += len(w.runs); len(w.runs) > 0 {
		p.highest = max(p.highest, w.runs[len(w.runs)-1].last)
	}
}

func (p *producer) clone() *producer {
	copied := *p
	copied.windows = slices.Clone(p.windows)
	for i := range copied.windows {
		copied.windows[i].runs = slices.Clone(p.windows[i].runs)
	}
	return &copied
}

// Resent reports whether a send with that identity has been stored for the destination.
func (s *State) Resent(identity *Identity, d message.Destination) bool {
	if identity.Duplicate != (DuplicateID{}) && s.duplicateIDs.has(d, identity.Duplicate) {
		return true
	}
	if p := s.producers[identity.Producer]; p != nil && identity.Sequence <= p.highest {
		if i, ok := p.search(d); ok {
			_, found := p.windows[i].search(identity.Sequence)
			return found
		}
	}
	return false
}

// Producers returns how many producers' sends are remembered.
func (s *State) Producers() int { return len(s.producers) }

func (s *State) remember(identity *Identity, d message.Destination, keepIDs int) {
	if identity.Duplicate != (DuplicateID{}) {
		s.duplicateIDs.add(d, identity.Duplicate, keepIDs)
	}
	if identity.Producer == "" {
		return
	}
	p := s.producers[identity.Producer]
	if p == nil {
		p = new(producer)
		s.producers[strings.Clone(identity.Producer)] = p
	}
	p.add(d, identity.Sequence)
	p.silence = 0
}

// tick ages the producers. Ticks come only from a serving leader, so neither an outage
// nor a jump of the clock makes the cluster forget a send that is about to be repeated.
func (s *State) tick(keep uint64) {
	temporaries := map[message.Destination]bool{}
	for _, q := range s.queues {
		if q.Role == Plain && q.Destination.Kind.IsTemporary() {
			temporaries[q.Destination] = true
		}
	}
	// A server that replies to one temporary queue after another is never silent.
	isGone := func(w window) bool { return w.destination.Kind.IsTemporary() && !temporaries[w.destination] }
	for name, p := range s.producers {
		if p.silence++; p.silence > keep || p.closed && p.silence > closedProducerTicks {
			delete(s.producers, name)
		} else {
			p.dropWindows(isGone)
		}
	}
}
