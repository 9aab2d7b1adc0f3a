package broker

// maxNoteSize bounds a note's space, key and value together.
const maxNoteSize = 512 << 10

func checkNote(space, key, value string) (size int, err error) {
	if size = len(space) + len(key) + len(value); size > maxNoteSize {
		return 0, refuse(LimitReached, "%d bytes of session state are over the limit of %d", size, maxNoteSize)
	}
	return size, nil
}

// SetNote writes to a small replicated store for a protocol's own state. An empty value deletes the key.
// A note that is too large closes the session.
func (s *Session) SetNote(space, key, value string) {
	defer s.broker.unlock()
	if s.enterToRecord() != nil {
		return
	}
	if size, err := checkNote(space, key, value); err != nil {
		s.abort(err)
	} else {
		s.record(size).SetNote(space, key, value)
	}
}

// DropNotes deletes all notes of a space.
func (s *Session) DropNotes(space string) {
	defer s.broker.unlock()
	if size, err := checkNote(space, "", ""); s.enterToRecord() == nil && err == nil {
		s.record(size).DropNotes(space)
	}
}

// Notes returns the committed notes of a space.
func (s *Session) Notes(space string) map[string]string {
	s.broker.lock()
	defer s.broker.unlock()
	return s.broker.state.Notes(space)
}
