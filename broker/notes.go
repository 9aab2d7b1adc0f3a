package broker

import "github.com/ferrymq/ferry/broker/internal/commit"

// SetNote writes to a small replicated key-value store for a protocol's own state. An empty value deletes the key.
// A note that is too large closes the session.
func (s *Session) SetNote(space, key, value string) {
	s.pacedIfOpen(func() {
		if size, err := commit.CheckNote(space, key, value); err != nil {
			s.inner.Abort(err)
		} else {
			s.inner.Record(size).SetNote(space, key, value)
		}
	})
}

// DropNotes deletes all notes of a space.
func (s *Session) DropNotes(space string) {
	if size, err := commit.CheckNote(space, "", ""); err == nil {
		s.pacedIfOpen(func() { s.inner.Record(size).DropNotes(space) })
	}
}

// Notes returns the committed notes of a space.
func (s *Session) Notes(space string) (notes map[string]string) {
	s.parts.Term.Do(func() { notes = s.parts.Term.State.Notes(space) })
	return notes
}
