package fsm

import (
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

const (
	filtersBlock = 6

	changeFiltersRecord kind = filtersBlock * blockSize
)

// FilterChange changes some of the filters of a subscription.
type FilterChange struct {
	// Drop names the patterns whose filters go.
	Drop []string
	// Replace takes the places of the filters with the same patterns.
	Replace []Filter
	// Add goes at the end.
	Add []Filter
}

// Applied returns the changed filters. It only ever appends to the given list, so adding costs nothing for each that is there.
func (c *FilterChange) Applied(filters []Filter) []Filter {
	if len(c.Drop)+len(c.Replace) > 0 {
		changes := make(map[string]*Filter, len(c.Drop)+len(c.Replace))
		for i := range c.Replace {
			changes[c.Replace[i].Pattern] = &c.Replace[i]
		}
		for _, pattern := range c.Drop {
			changes[pattern] = nil
		}
		kept := make([]Filter, 0, len(filters))
		for _, f := range filters {
			if next, changed := changes[f.Pattern]; !changed {
				kept = append(kept, f)
			} else if next != nil {
				kept = append(kept, *next)
			}
		}
		filters = slices.Clip(kept)
	}
	return append(filters, c.Add...)
}

// ChangeFilters changes some filters of a subscription without naming the others. It needs version 2 of the rules.
func (b *Batch) ChangeFilters(queue QueueID, c *FilterChange) {
	at := b.begin(changeFiltersRecord)
	data := appendStrings(appendNumbers(b.data, uint64(queue), uint64(len(c.Drop))), c.Drop...)
	b.end(at, appendFilters(appendFilters(data, c.Replace), c.Add))
}

// filterChanges lets a subscription with many filters gain or lose one.
type filterChanges struct{ stateless }

func (filterChanges) apply(s *State, rec *record, r *wire.Reader) error {
	if rec.kind != changeFiltersRecord {
		return unknownRecord(rec.kind)
	}
	var c FilterChange
	q := s.queues[QueueID(r.Uvarint())]
	for range r.Count() {
		c.Drop = append(c.Drop, r.String())
	}
	if c.Replace, c.Add = readFilters(r), readFilters(r); q == nil {
		return nil
	}
	if len(c.Drop)+len(c.Replace) > 0 {
		d := q.Declaration
		d.Filters = c.Applied(d.Filters)
		s.declare(d)
		return nil
	}
	s.touch(q)
	q.Filters = c.Applied(q.Filters)
	s.footprint.overhead += int64(filterOverhead * len(c.Add))
	s.footprint.text += int64(filtersText(c.Add))
	return nil
}
