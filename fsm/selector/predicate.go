package selector

import "github.com/ferrymq/ferry/fsm/message"

// And returns a selector that matches what s does and accept agrees to. s may be nil.
// The name becomes part of the selector's text, so two different functions must not share one.
func (s *Selector) And(name string, accept func(*message.Message) bool) *Selector {
	if s == nil {
		return &Selector{text: "{" + name + "}", root: predicate(accept)}
	}
	return &Selector{text: "(" + s.text + ") AND {" + name + "}", root: &junction{decisive: no, terms: []expression{s.root, predicate(accept)}}}
}

// predicate is a condition that the selector language cannot state.
type predicate func(*message.Message) bool

func (p predicate) evaluate(s subject) value { return boolean(p(s.Message)) }
