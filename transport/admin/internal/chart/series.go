package chart

import (
	"cmp"
	"slices"
	"time"
)

// A tier keeps points of one step for one span.
type tier struct{ step, span uint32 } // seconds

var tiers = [...]tier{{2, 600}, {60, 2 * 3600}, {900, 25 * 3600}}

const coarsest = len(tiers) - 1

// point is one step of a series. There is none for a step in which nothing happened.
type point struct {
	At         uint32  // its start, in Unix seconds
	Last, Peak float32 // messages
	In, Out    float32 // counts
}

// series is the past of one destination.
type series struct {
	Tiers [len(tiers)][]point
	// Coarse is set once the finer tiers have been given up for lack of room.
	Coarse  bool
	Changed uint32
}

func seconds(t time.Time) uint32 { return uint32(t.Unix()) }

func search(points []point, at uint32) (int, bool) {
	return slices.BinarySearchFunc(points, at, func(p point, at uint32) int { return cmp.Compare(p.At, at) })
}

func (s *series) finePoints() (n int) {
	for _, points := range s.Tiers[:coarsest] {
		n += cap(points)
	}
	return n
}

func (s *series) depth() float32 {
	if points := s.Tiers[coarsest]; len(points) > 0 {
		return points[len(points)-1].Last
	}
	return 0
}

func (s *series) add(now uint32, depth, in, out float32) {
	before := s.depth()
	for t, tier := range tiers {
		if s.Coarse && t != coarsest {
			continue
		}
		at := now - now%tier.step
		i, found := search(s.Tiers[t], at)
		if !found {
			s.Tiers[t] = slices.Insert(s.Tiers[t], i, point{At: at, Peak: before})
		}
		p := &s.Tiers[t][i]
		p.Last, p.Peak, p.In, p.Out = depth, max(p.Peak, depth), p.In+in, p.Out+out
	}
	s.Changed = now
}

// merge takes over another node's points. Of two for one step, the one that has seen more is the later.
func (s *series) merge(other *series) {
	for t, points := range other.Tiers {
		for _, p := range points {
			switch i, found := search(s.Tiers[t], p.At); {
			case !found:
				s.Tiers[t] = slices.Insert(s.Tiers[t], i, p)
			case p.In+p.Out >= s.Tiers[t][i].In+s.Tiers[t][i].Out:
				s.Tiers[t][i] = p
			}
		}
	}
	if s.Changed = max(s.Changed, other.Changed); other.Coarse || s.Coarse {
		s.coarsen()
	}
}

func (s *series) coarsen() {
	s.Coarse = true
	clear(s.Tiers[:coarsest])
}

// trim drops old points but for the last of them, which says what the depth was when the span began.
func (s *series) trim(now uint32) {
	for t, tier := range tiers {
		if i, _ := search(s.Tiers[t], now-tier.span); i > 1 {
			s.Tiers[t] = slices.Clone(s.Tiers[t][i-1:])
		}
	}
}

// since returns a copy with the points that may have changed from then on.
func (s *series) since(then uint32) *series {
	part := &series{Coarse: s.Coarse, Changed: s.Changed}
	for t, tier := range tiers {
		i, _ := search(s.Tiers[t], then-then%tier.step)
		part.Tiers[t] = slices.Clone(s.Tiers[t][i:])
	}
	return part
}
