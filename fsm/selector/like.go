package selector

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxSearchedRun bounds a run with _ in it that lies between two %. Such a run is tried at each
// position, so its length multiplies the cost.
const maxSearchedRun = 256

// like holds a pattern as the runs between its % signs. The first is tied to the text's start and the
// last to its end. Taking the earliest match of each other run is never wrong, so nothing backtracks.
type like struct {
	operand expression
	runs    []run
}

// run is literal pieces, with any one character between each and the next.
type run []string

// compileLike splits a pattern. The escape, which may be empty, is an ordinary character unless
// a wildcard or another escape follows it.
func compileLike(pattern, escape string) ([]run, error) {
	var runs []run
	var current run
	var piece strings.Builder
	endPiece := func() {
		current = append(current, piece.String())
		piece.Reset()
	}
	for pattern != "" {
		character, rest := cutCharacter(pattern)
		next, afterNext := cutCharacter(rest)
		switch {
		case character == escape && (next == "%" || next == "_" || next == escape):
			piece.WriteString(next)
			rest = afterNext
		case character == "_":
			endPiece()
		case character == "%":
			endPiece()
			if len(runs) > 0 && len(current) > 1 && current.characters() > maxSearchedRun {
				return nil, fmt.Errorf("a part with _ between two %% is over the limit of %d characters", maxSearchedRun)
			}
			runs, current = append(runs, current), nil
		default:
			piece.WriteString(character)
		}
		pattern = rest
	}
	endPiece()
	return append(runs, current), nil
}

func cutCharacter(text string) (character, rest string) {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size], text[size:]
}

func (l *like) evaluate(s subject) value {
	v := l.operand.evaluate(s)
	if v.kind == nullKind {
		return value{}
	}
	return boolean(v.kind == stringKind && l.matches(v.text))
}

func (l *like) matches(text string) bool {
	last := len(l.runs) - 1
	text, ok := l.runs[0].cutPrefix(text)
	if last == 0 {
		return ok && text == ""
	}
	for i := 1; ok && i < last; i++ {
		text, ok = l.runs[i].cutThrough(text)
	}
	return ok && l.runs[last].isSuffix(text)
}

func (r run) characters() int {
	n := len(r) - 1
	for _, piece := range r {
		n += utf8.RuneCountInString(piece)
	}
	return n
}

func (r run) cutPrefix(text string) (rest string, ok bool) {
	for i, piece := range r {
		if i > 0 {
			if text == "" {
				return "", false
			}
			_, text = cutCharacter(text)
		}
		if text, ok = strings.CutPrefix(text, piece); !ok {
			return "", false
		}
	}
	return text, true
}

// cutThrough returns what follows the earliest match.
func (r run) cutThrough(text string) (rest string, ok bool) {
	for {
		start := strings.Index(text, r[0])
		if start < 0 {
			return "", false
		}
		if rest, ok = r.cutPrefix(text[start:]); ok || start == len(text) {
			return rest, ok
		}
		_, text = cutCharacter(text[start:])
	}
}

func (r run) isSuffix(text string) (ok bool) {
	for i, piece := range slices.Backward(r) {
		if text, ok = strings.CutSuffix(text, piece); !ok || i > 0 && text == "" {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(text)
		text = text[:len(text)-size]
	}
	return true
}
