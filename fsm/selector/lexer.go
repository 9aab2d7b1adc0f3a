package selector

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	symbolToken           // punctuation, or a keyword in upper case
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind   tokenKind
	text   string // without quotes
	offset int
}

func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end"
	case stringToken:
		return fmt.Sprintf("the string %.40q", t.text)
	default:
		return fmt.Sprintf("%.40q", t.text)
	}
}

var keywords = [...]string{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"}

// lexer keeps the first error, and from then on yields only the end, so that parsing winds down by itself.
type lexer struct {
	text       string
	offset     int
	hyphenated bool // a hyphen continues a name
	token      token
	err        error
}

func (l *lexer) fail(offset int, format string, args ...any) {
	if l.err == nil {
		l.err = syntaxError(l.text, offset, fmt.Sprintf(format, args...))
	}
	l.offset, l.token = len(l.text), token{offset: len(l.text)}
}

func (l *lexer) rest() string { return l.text[l.offset:] }

// advance moves to the next token and returns the one before it.
func (l *lexer) advance() token {
	previous := l.token
	l.skipBlanks()
	rest := l.rest()
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		l.take(endToken, 0)
	case first == '\'':
		l.quoted(stringToken, "'")
	case first == '"':
		l.quoted(nameToken, `"`)
	case isDigit(rest, 0) || first == '.' && isDigit(rest, 1):
		l.take(numberToken, numberLength(rest))
	case startsName(first):
		l.word()
	case strings.HasPrefix(rest, "<>") || strings.HasPrefix(rest, "<=") || strings.HasPrefix(rest, ">="):
		l.take(symbolToken, 2)
	case strings.ContainsRune("=<>+-*/%(),", first):
		l.take(symbolToken, 1)
	default:
		l.fail(l.offset, "unexpected character %q", rest[:size])
	}
	return previous
}

func (l *lexer) take(kind tokenKind, length int) {
	l.token = token{kind, l.rest()[:length], l.offset}
	l.offset += length
}

func (l *lexer) skipBlanks() {
	for {
		rest := strings.TrimLeft(l.rest(), " \t\r\n\f")
		l.offset = len(l.text) - len(rest)
		if !strings.HasPrefix(rest, "/*") {
			return
		}
		_, after, closed := strings.Cut(rest[2:], "*/")
		if !closed {
			l.fail(l.offset, "this comment is never closed")
			return
		}
		l.offset = len(l.text) - len(after)
	}
}

// quoted reads up to the closing quote. A doubled quote stands for itself.
func (l *lexer) quoted(kind tokenKind, quote string) {
	start, inside := l.offset, l.rest()[1:]
	for length := 0; ; length += 2 {
		next := strings.Index(inside[length:], quote)
		if next < 0 {
			l.fail(start, "this quote is never closed")
			return
		}
		length += next
		if !strings.HasPrefix(inside[length+1:], quote) {
			l.token = token{kind, strings.ReplaceAll(inside[:length], quote+quote, quote), start}
			l.offset += length + 2
			return
		}
	}
}

func (l *lexer) word() {
	length := strings.IndexFunc(l.rest(), func(r rune) bool {
		return !continuesName(r) && (r != '-' || !l.hyphenated)
	})
	if length < 0 {
		length = len(l.rest())
	}
	l.take(nameToken, length)
	for _, keyword := range keywords {
		if length == len(keyword) && strings.EqualFold(l.token.text, keyword) {
			l.token.kind, l.token.text = symbolToken, keyword
		}
	}
}

// Names follow Java's rules for identifiers.
func startsName(r rune) bool { return unicode.In(r, unicode.L, unicode.Nl, unicode.Sc, unicode.Pc) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc)
}
