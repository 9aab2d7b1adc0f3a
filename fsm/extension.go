package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// An extension is a part of the state that came with version 2 of the rules, with its records and its sections of a
// snapshot. Each owns a block of eight numbers, both as kinds of record and as kinds of section. The numbers are stored.
func newExtensions() extensions {
	return extensions{
		// Blocks 0 to 3 are those of version 1.
		handoverBlock:  handovers{},
		commitsBlock:   commitsInTurns{},
		reasonsBlock:   storedReasons{},
		suspicionBlock: suspicions{},
		filtersBlock:   filterChanges{},
		historyBlock:   newHistory(),
	}
}

const (
	blockSize = 8
	// firstExtended is the first kind of record or section that needs version 2 of the rules.
	firstExtended = 4 * blockSize
)

type extensions [256 / blockSize]extension

// extension is called only while version 2 of the rules, or a later one, is in force.
// Embedding stateless gives it every method but apply.
type extension interface {
	// apply performs a record, and reads all of its fields from r.
	apply(s *State, rec *record, r *wire.Reader) error
	// stageable reports whether a record of that kind may wait in a stage.
	stageable(kind) bool
	// freeze returns a copy for a View, which later records do not change. It runs under the lock, so it has to be quick.
	freeze() extension
	// write emits the sections of a frozen copy, after those of version 1, in an order that all replicas share.
	write(*snapshotWriter)
	// restore reads all fields of a section, and copies what it keeps.
	restore(x *restorer, kind section, r *wire.Reader)
	// memory estimates the bytes that it holds, from a running count.
	memory() int64
}

// stateless is an extension whose records change only the rest of the state.
type stateless struct{}

func (stateless) stageable(kind) bool                            { return false }
func (stateless) freeze() extension                              { return nil }
func (stateless) write(*snapshotWriter)                          {}
func (stateless) restore(_ *restorer, _ section, r *wire.Reader) { r.Fail() }
func (stateless) memory() int64                                  { return 0 }

// extensionFor returns the extension that performs a kind of record which version 1 lacks.
func (s *State) extensionFor(k kind) (extension, error) {
	switch x := s.extensions[k/blockSize]; {
	case x == nil:
		return nil, unknownRecord(k)
	case s.rules < 2:
		return nil, fmt.Errorf("a record of kind %d needs version 2 of the apply rules, and version %d is in force", k, s.rules)
	default:
		return x, nil
	}
}

func unknownRecord(k kind) error {
	return fmt.Errorf("record of kind %d: it was written by a newer ferry", k)
}

// extended yields the extensions that are in force.
func (s *State) extended(yield func(block int, x extension) bool) {
	for block, x := range &s.extensions {
		if x != nil && s.rules >= 2 && !yield(block, x) {
			return
		}
	}
}
