// Package selector parses and evaluates JMS message selectors, the subset of SQL-92 conditions
// that docs/selectors.md describes.
//
// Durable subscriptions evaluate selectors on every replica, so a result may depend only on the
// selector's text and the message.
package selector

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

const (
	maxLength = 64 << 10 // bytes
	maxDepth  = 200      // parentheses, NOTs, signs and chained operators within one another
)

// Selector is a parsed condition. It is immutable, and a nil Selector matches every message.
type Selector struct {
	text string
	root expression
}

// Parse reads a selector. Blank text gives nil. An error names the position of the fault,
// counted in characters from 1.
func Parse(text string) (*Selector, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("the selector is %d bytes long, over the limit of %d", len(text), maxLength)
	}
	text = strings.Clone(text)
	p := newParser(text)
	if p.err == nil && p.token.kind == endToken {
		return nil, nil
	}
	root := p.condition(p.disjunction())
	if p.token.kind != endToken {
		p.unexpected("an operator")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{text, root}, nil
}

// Matches reports whether the condition is true of m, which was delivered that many times before.
// It allocates only to spell out JMSMessageID, JMSDestination or JMSReplyTo.
func (s *Selector) Matches(m *message.Message, deliveries int) bool {
	return s == nil || s.root.evaluate(subject{m, deliveries}).truth() == yes
}

// String returns the text that was parsed.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

func syntaxError(text string, offset int, problem string) error {
	return fmt.Errorf("bad selector at position %d: %s", utf8.RuneCountInString(text[:offset])+1, problem)
}
