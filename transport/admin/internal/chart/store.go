// Package chart keeps a day of each destination's depth and rates in memory, in a form that nodes can copy from each other.
package chart

import (
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/report"
)

// A point takes 20 bytes, so these bound a Store to about 10 MiB of fine points and 35 MiB of coarse ones.
const (
	maxFinePoints = 500_000
	maxSeries     = 16_384
	maxNameLength = 1024
)

const (
	// Total is the name of the whole broker's series.
	Total = ""
	// clock counts, as its In, the seconds that some leader has watched. Where it has no point, a chart has a gap.
	clock = "clock"

	trimInterval = 60
)

// Store holds the series. It is safe for concurrent use.
type Store struct {
	mu         sync.Mutex
	series     map[string]*series
	finePoints int
	trimmed    uint32
}

// Update is the part of a Store that has changed since some time.
type Update struct {
	// Until is the time of its newest point, by the clock of the leader that made it.
	Until  uint32
	Series map[string]*series
}

// Record adds what happened in the span that ends now. Destinations without a sample are as they were.
func (s *Store) Record(now time.Time, span time.Duration, samples []report.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := seconds(now)
	s.change(clock, func(c *series) { c.add(at, 0, float32(span.Seconds()), 0) })
	for _, sample := range samples {
		if s.series[sample.Destination] != nil || sample != (report.Sample{Destination: sample.Destination}) {
			s.change(sample.Destination, func(c *series) { c.add(at, float32(sample.Messages), float32(sample.In), float32(sample.Out)) })
		}
	}
	s.trim(at)
}

func (s *Store) change(name string, edit func(*series)) {
	own := name == Total || name == clock
	c := s.series[name]
	if c == nil {
		if !own && !s.hasRoomFor(name) {
			return
		}
		if c = new(series); s.series == nil {
			s.series = map[string]*series{}
		}
		s.series[name] = c
	}
	s.finePoints -= c.finePoints()
	if edit(c); !own && s.finePoints+c.finePoints() > maxFinePoints {
		c.coarsen()
	}
	s.finePoints += c.finePoints()
}

func (s *Store) hasRoomFor(name string) bool {
	return len(s.series) < maxSeries && len(name) <= maxNameLength
}

func (s *Store) trim(now uint32) {
	if now-s.trimmed < trimInterval {
		return
	}
	s.trimmed, s.finePoints = now, 0
	for name, c := range s.series {
		if c.trim(now); c.depth() == 0 && c.Changed < now-tiers[coarsest].span {
			delete(s.series, name)
		} else {
			s.finePoints += c.finePoints()
		}
	}
}

// Since returns what has changed from then on. With zero that is everything.
func (s *Store) Since(then uint32) Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	update := Update{Series: map[string]*series{}}
	for name, c := range s.series {
		if c.Changed >= then {
			update.Series[name] = c.since(then)
		}
	}
	if c := s.series[clock]; c != nil {
		update.Until = c.Changed
	}
	return update
}

// Merge takes over an Update of another node's.
func (s *Store) Merge(update Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, other := range update.Series {
		s.change(name, func(c *series) { c.merge(other) })
	}
	if update.Until != 0 {
		s.trim(update.Until)
	}
}

// Read returns a destination's chart for the span that ends now, in the finest steps that cover it.
func (s *Store) Read(name string, span time.Duration, now time.Time) report.Chart {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, watched := s.series[name], s.series[clock]
	t := slices.IndexFunc(tiers[:], func(t tier) bool { return float64(t.span) >= span.Seconds() })
	if t < 0 || c != nil && c.Coarse {
		t = coarsest
	}
	step := tiers[t].step
	from := seconds(now.Add(-min(span, time.Duration(tiers[t].span)*time.Second)))
	chart := report.Chart{Step: int(step), Now: now.Unix(), Points: []report.Point{}}
	if watched == nil || c == nil && !s.hasRoomFor(name) {
		return chart
	}
	var points []point
	if c != nil {
		points = c.Tiers[t]
	}
	first, _ := search(watched.Tiers[t], from-from%step)
	for _, tick := range watched.Tiers[t][first:] {
		shown := report.Point{At: int64(tick.At)}
		if i, found := search(points, tick.At); found {
			p := points[i]
			shown.Messages, shown.In, shown.Out = float64(p.Peak), float64(p.In/tick.In), float64(p.Out/tick.In)
		} else if i > 0 {
			shown.Messages = float64(points[i-1].Last)
		}
		chart.Points = append(chart.Points, shown)
	}
	return chart
}
