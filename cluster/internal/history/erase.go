package history

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// erase carries out every erasure that the store knows of, if there may be one left: it rewrites
// the files without what they tell of those messages. An erasure is an event, so copies carry it too.
func (s *Store) erase() error {
	if !s.mustErase {
		return nil
	}
	erased := map[string]uint64{} // the entry in which each message id was last erased
	err := s.Search(context.Background(), Query{Kinds: []fsm.EventKind{fsm.Erased}}, func(e *Event) error {
		erased[string(e.Message.AppendMessageID(nil))] = e.Index
		return nil
	})
	if s.hasErasures = len(erased) > 0; err == nil && s.hasErasures {
		err = s.rewriteWithout(erased)
	}
	s.mustErase = err != nil
	return err
}

func (s *Store) rewriteWithout(erased map[string]uint64) error {
	var scratch []byte
	stays := func(e *Event) bool {
		stays := true
		e.eachID(&scratch, func(id []byte) { stays = stays && (e.Kind == fsm.Erased || e.Index > erased[string(id)]) })
		return stays
	}
	holding := map[uint64]bool{}
	err := s.Search(context.Background(), Query{IDs: slices.Collect(maps.Keys(erased))}, func(e *Event) error {
		holding[e.At.file] = holding[e.At.file] || !stays(e)
		return nil
	})
	if s.open != nil && holding[s.open.From] {
		if err := s.seal(); err != nil {
			return err
		}
	}
	for _, file := range s.files() {
		if holding[file.From] {
			err = errors.Join(err, s.rewrite(file, stays))
		}
	}
	return err
}
