package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm/selector"
)

// The selectors that a consumer queue's consumers have had are a note, oldest first and each ended by a NUL.
const (
	selectorNotes      = "selectors"
	maxRemembered      = 64
	maxRememberedBytes = 256 << 10
)

func noteKey(q *dispatch.Queue) string { return strconv.FormatUint(uint64(q.ID), 10) }

func (c *Catalog) rememberedSelectors(q *dispatch.Queue) (selectors []*selector.Selector) {
	note := c.term.State.Note(selectorNotes, noteKey(q))
	for ; note != ""; _, note, _ = strings.Cut(note, "\x00") {
		text, _, _ := strings.Cut(note, "\x00")
		parsed, _ := selector.Parse(text) // It parsed when it was stored, and nil takes everything.
		selectors = append(selectors, parsed)
	}
	return selectors
}

func (c *Catalog) remember(q *dispatch.Queue, wants *selector.Selector) {
	for _, v := range c.virtual.byQueue[q] {
		if !v.Rule.RememberSelectors || slices.ContainsFunc(v.remembered, func(s *selector.Selector) bool { return s.String() == wants.String() }) {
			continue
		}
		v.remembered = append(v.remembered, wants)
		note := ""
		for i, s := range slices.Backward(v.remembered) {
			if len(v.remembered)-i > maxRemembered || len(note)+len(s.String()) > maxRememberedBytes {
				v.remembered = slices.Delete(v.remembered, 0, i+1)
				break
			}
			note = s.String() + "\x00" + note
		}
		c.term.Record(len(note)).SetNote(selectorNotes, noteKey(q), note)
	}
}

// forgetSelectors is for a queue that is deleted.
func (c *Catalog) forgetSelectors(q *dispatch.Queue) {
	if slices.ContainsFunc(c.virtual.byQueue[q], func(v *consumerQueue) bool { return len(v.remembered) > 0 }) {
		c.term.Record(0).SetNote(selectorNotes, noteKey(q), "")
	}
}
