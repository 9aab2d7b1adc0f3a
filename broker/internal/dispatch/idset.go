package dispatch

import "github.com/ferrymq/ferry/fsm"

// idSet is a set of one queue's messages. Neighbours share a word of bits and are mostly
// dealt with together, so a step seldom needs the map. The zero value is empty.
type idSet struct {
	words     map[uint64]uint64 // all but the one at hand
	key, word uint64
	len       int
}

// bit brings the word for id to hand, and returns its bit in that.
func (s *idSet) bit(id fsm.MessageID) uint64 {
	key := id.Step() / 64
	if key != s.key {
		s.turnTo(key)
	}
	return 1 << (id.Step() % 64)
}

func (s *idSet) turnTo(key uint64) {
	if s.word != 0 {
		if s.words == nil {
			s.words = map[uint64]uint64{}
		}
		s.words[s.key] = s.word
	}
	if s.key, s.word = key, s.words[key]; s.word != 0 {
		delete(s.words, key)
	}
}

func (s *idSet) has(id fsm.MessageID) bool {
	bit := s.bit(id)
	return s.word&bit != 0
}

func (s *idSet) add(id fsm.MessageID) {
	if bit := s.bit(id); s.word&bit == 0 {
		s.word |= bit
		s.len++
	}
}

func (s *idSet) remove(id fsm.MessageID) {
	if bit := s.bit(id); s.word&bit != 0 {
		s.word &^= bit
		s.len--
	}
}

// trim gives up the room of an empty set, since a map never shrinks.
func (s *idSet) trim() {
	if s.len == 0 {
		s.words = nil
	}
}
