package fsm

// SeedNote sets a note with no record. It is only for a state that is to be the seed of a new cluster:
// in a replica it would make that differ from the others.
func (s *State) SeedNote(space, key, value string) { s.setNote(space, key, value) }
