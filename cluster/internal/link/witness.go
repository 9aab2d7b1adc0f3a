package link

// Witness lets members tell each other, in every handshake, how much of the log each is known to have held.
// So a node learns that it has lost entries before it can vote or be voted for. Its methods must not block.
type Witness interface {
	// Held returns the index of a committed entry that the node id has held, or 0.
	Held(id string) uint64
	// Told is given what another member says that this node has held.
	Told(index uint64)
}

// SetWitness sets the witness, which may be nil.
func (e *Endpoint) SetWitness(w Witness) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.witness = w
}

// testify returns what this node knows of the node id.
func (e *Endpoint) testify(id string) uint64 {
	e.mu.Lock()
	w := e.witness
	e.mu.Unlock()
	if w == nil {
		return 0
	}
	return w.Held(id)
}

// hear passes on what another node knows of this one.
func (e *Endpoint) hear(from identity, held uint64) {
	e.mu.Lock()
	w, self := e.witness, e.self
	e.mu.Unlock()
	if from.ID = self.ID; w != nil && held != 0 && from == self {
		w.Told(held)
	}
}
