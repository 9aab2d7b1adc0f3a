package routing

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// fewFilters is how many of a subscriber's filters are quicker to go through than to look up.
const fewFilters = 16

// maxFiltersSize keeps a subscription's declaration within one record.
const maxFiltersSize = 512 << 10

// checkFiltersSize refuses a subscription that has too many filters.
func checkFiltersSize(size int) error {
	if size > maxFiltersSize {
		return refusal.LimitReached.Errorf("%d bytes of topic filters are over the limit of %d", size, maxFiltersSize)
	}
	return nil
}

// sizeOf is about what a filter adds to a record.
func sizeOf(f fsm.Filter) int { return len(f.Pattern) + len(f.Extra) + 8 }

// find returns the subscription with that pattern, or nil.
func (s *Subscriber[T]) find(pattern string) *subscription[T] {
	if s.byPattern == nil && len(s.subscriptions) > fewFilters {
		s.byPattern = map[message.Destination]*subscription[T]{}
		for _, sub := range s.subscriptions {
			s.byPattern[sub.topic()] = sub
		}
	}
	if s.byPattern != nil {
		return s.byPattern[Topic(pattern)]
	}
	if i := slices.IndexFunc(s.subscriptions, func(sub *subscription[T]) bool { return sub.topic() == Topic(pattern) }); i >= 0 {
		return s.subscriptions[i]
	}
	return nil
}

// Change ends s's subscriptions to the patterns in drop, and then makes or alters those in put, whose memory it keeps.
// It returns what that changes in a list of s's filters. To add a filter costs the same however many there are.
func (x *Index[T]) Change(s *Subscriber[T], put []fsm.Filter, drop []string) (change fsm.FilterChange, err error) {
	size, leaving, seen := s.size, map[message.Destination]bool{}, map[string]bool{}
	for _, f := range slices.Backward(put) { // Of two with one pattern, the later counts.
		if seen[f.Pattern] {
			continue
		}
		switch old := s.find(f.Pattern); {
		case old == nil:
			change.Add, size = append(change.Add, f), size+sizeOf(f)
		case old.Filter != f:
			change.Replace, size, leaving[old.topic()] = append(change.Replace, f), size+sizeOf(f)-sizeOf(old.Filter), true
		}
		seen[f.Pattern] = true
	}
	slices.Reverse(change.Add)
	for _, pattern := range drop {
		if old := s.find(pattern); old != nil && !seen[pattern] {
			change.Drop, size, leaving[old.topic()] = append(change.Drop, old.Pattern), size-sizeOf(old.Filter), true
			seen[pattern] = true
		}
	}
	if err := checkFiltersSize(size); err != nil {
		return fsm.FilterChange{}, err
	}
	if len(leaving) > 0 {
		s.subscriptions = slices.DeleteFunc(s.subscriptions, func(sub *subscription[T]) bool {
			if leaving[sub.topic()] {
				x.unlist(s, sub)
				delete(s.byPattern, sub.topic())
			}
			return leaving[sub.topic()]
		})
	}
	for _, f := range slices.Concat(change.Replace, change.Add) {
		x.add(s, message.Topic, f)
	}
	return change, nil
}
