package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/internal/wire"
	"github.com/ferrymq/ferry/fsm/message"
)

// keptRuns is how many of a producer's newest runs are always remembered. One that numbers its sends without
// gaps needs a single run, and one that takes turns between destinations needs a run for each send.
const keptRuns = 32768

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

func (w *window) appendRuns(dst []byte) []byte {
	for _, r := range w.runs {
		dst = appendNumbers(dst, r.first, r.last-r.first)
	}
	return dst
}

func readRun(r *wire.Reader) run {
	first := r.Uvarint()
	return run{first, first + r.Uvarint()}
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
	age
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

// Resent reports whether a send with that identity has been stored for the destination.
func (s *State) Resent(identity *Identity, d message.Destination) bool {
	if identity.Duplicate != (DuplicateID{}) && s.duplicateIDs.has(d, identity.Duplicate) {
		return true
	}
	if p := s.producers.find(identity.Producer); p != nil && identity.Sequence <= p.highest {
		if i, ok := p.search(d); ok {
			_, found := p.windows[i].search(identity.Sequence)
			return found
		}
	}
	return false
}

// Producers returns how many producers' sends are remembered. Where there are very many, it counts some for a few ticks longer.
func (s *State) Producers() int { return len(s.producers.active) + s.producers.packed.Len() }

func (s *State) remember(identity *Identity, d message.Destination, keepIDs int) {
	if identity.Duplicate != (DuplicateID{}) {
		s.duplicateIDs.add(d, identity.Duplicate, keepIDs)
	}
	if identity.Producer == "" {
		return
	}
	t := &s.producers
	p := t.find(identity.Producer)
	if p == nil {
		p = &producer{age: age{checked: t.now}}
		t.activate(identity.Producer, p)
	}
	p.add(d, identity.Sequence)
	p.heard = t.now
}
