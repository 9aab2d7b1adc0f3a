package fsm

import (
	"cmp"
	"strings"
)

// noteKey names a value that a protocol keeps for itself.
type noteKey struct{ space, key string }

func compareNoteKeys(a, b noteKey) int {
	return cmp.Or(strings.Compare(a.space, b.space), strings.Compare(a.key, b.key))
}

func (s *State) setNote(space, key, value string) {
	var old string
	if value == "" {
		old, _ = s.notes.Delete(noteKey{space, key})
	} else {
		old, _ = s.notes.Set(noteKey{space, key}, value)
		s.footprint.add(noteOverhead, len(space)+len(key)+len(value))
	}
	if old != "" {
		s.footprint.remove(noteOverhead, len(space)+len(key)+len(old))
	}
}

func (s *State) dropNotes(space string) {
	for key := range s.Notes(space) {
		s.setNote(space, key, "")
	}
}

// Note returns a note's value, which is empty if there is none.
func (s *State) Note(space, key string) string {
	value, _ := s.notes.Get(noteKey{space, key})
	return value
}

// Notes returns a copy of the notes in one space.
func (s *State) Notes(space string) (notes map[string]string) {
	for name, value := range s.notes.From(noteKey{space: space}) {
		if name.space != space {
			break
		}
		if notes == nil {
			notes = map[string]string{}
		}
		notes[name.key] = value
	}
	return notes
}
