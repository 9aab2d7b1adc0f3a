package selector

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// shape is what an expression is known to yield before any message is seen.
type shape string

const (
	anyShape       shape = ""
	conditionShape shape = "a condition"
	numberShape    shape = "a number"
	stringShape    shape = "a string"
)

// operand is a parsed expression and where it starts.
type operand struct {
	expression
	shape  shape
	offset int
}

// parser has one method for each level of precedence, from disjunction down to primary.
type parser struct {
	lexer
	untyped bool // every string may stand for a number or a boolean
	depth   int
}

func newParser(text string) *parser {
	p := &parser{lexer: lexer{text: text}}
	p.skipBlanks()
	for p.option(Coercing, &p.untyped) || p.option("hyphenated_props:", &p.hyphenated) {
		p.skipBlanks()
	}
	p.advance()
	return p
}

// option reads a prefix that switches a setting on, or off if it starts with no_.
func (p *parser) option(prefix string, setting *bool) bool {
	rest, off := strings.CutPrefix(p.rest(), "no_")
	rest, found := strings.CutPrefix(rest, prefix)
	if found {
		*setting, p.offset = !off, len(p.text)-len(rest)
	}
	return found
}

func (p *parser) at(symbols ...string) bool {
	return p.token.kind == symbolToken && slices.Contains(symbols, p.token.text)
}

func (p *parser) accept(symbol string) bool {
	found := p.at(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.unexpected(symbol)
	}
}

func (p *parser) expectString() token {
	if p.token.kind != stringToken {
		p.unexpected("a string in single quotes")
	}
	return p.advance()
}

func (p *parser) unexpected(wanted string) {
	p.fail(p.token.offset, "expected %s but found %s", wanted, p.token)
}

func (p *parser) require(o operand, wanted shape) expression {
	converts := p.untyped && o.shape == stringShape && wanted == numberShape
	if o.shape != anyShape && o.shape != wanted && !converts {
		p.fail(o.offset, "expected %s but found %s", wanted, o.shape)
	}
	return o.expression
}

func (p *parser) condition(o operand) expression { return p.require(o, conditionShape) }
func (p *parser) number(o operand) expression    { return p.require(o, numberShape) }

// deepen counts a level of the tree. Its callers defer restoreDepth.
func (p *parser) deepen() {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.token.offset, "nested deeper than the limit of %d", maxDepth)
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

func (p *parser) disjunction() operand { return p.junction("OR", yes, p.conjunction) }
func (p *parser) conjunction() operand { return p.junction("AND", no, p.negation) }

func (p *parser) junction(keyword string, decisive truth, term func() operand) operand {
	first := term()
	if !p.at(keyword) {
		return first
	}
	terms := []expression{p.condition(first)}
	for p.accept(keyword) {
		terms = append(terms, p.condition(term()))
	}
	return operand{&junction{decisive, terms}, conditionShape, first.offset}
}

func (p *parser) negation() operand {
	if !p.at("NOT") {
		return p.predicate()
	}
	defer p.restoreDepth(p.depth)
	p.deepen()
	offset := p.advance().offset
	return operand{negation{p.condition(p.negation())}, conditionShape, offset}
}

// predicate reads a value and the tests applied to it. They chain, as in a > 1 = TRUE.
func (p *parser) predicate() operand {
	defer p.restoreDepth(p.depth)
	left := p.sum()
	for {
		var test expression
		switch {
		case p.at("=", "<>", "<", "<=", ">", ">="):
			test = p.comparison(left)
		case p.accept("IS"):
			test = negatedIf(p.accept("NOT"), isNull{left.expression})
			p.expect("NULL")
		case p.at("NOT", "BETWEEN", "IN", "LIKE"):
			test = p.negatableTest(left, p.accept("NOT"))
		default:
			return left
		}
		left = operand{test, conditionShape, left.offset}
		p.deepen()
	}
}

func negatedIf(negated bool, test expression) expression {
	if negated {
		return negation{test}
	}
	return test
}

func (p *parser) comparison(left operand) expression {
	accepts := comparisons[p.advance().text]
	if accepts.orders() {
		return &comparison{p.number(left), p.number(p.sum()), accepts}
	}
	return &comparison{left.expression, p.sum().expression, accepts}
}

func (p *parser) negatableTest(left operand, negated bool) expression {
	switch {
	case p.accept("BETWEEN"):
		tested, low := p.number(left), p.number(p.sum())
		p.expect("AND")
		return &between{tested, low, p.number(p.sum()), negated}
	case p.accept("IN"):
		return negatedIf(negated, &membership{p.require(left, stringShape), p.members()})
	case p.accept("LIKE"):
		return negatedIf(negated, &like{p.require(left, stringShape), p.pattern()})
	default:
		p.unexpected("BETWEEN, IN or LIKE")
		return nil
	}
}

func (p *parser) members() map[string]bool {
	p.expect("(")
	members := map[string]bool{p.expectString().text: true}
	for p.accept(",") {
		members[p.expectString().text] = true
	}
	p.expect(")")
	return members
}

func (p *parser) pattern() []run {
	var escape token
	pattern := p.expectString()
	if p.accept("ESCAPE") {
		if escape = p.expectString(); utf8.RuneCountInString(escape.text) != 1 {
			p.fail(escape.offset, "ESCAPE takes exactly one character")
		}
	}
	runs, err := compileLike(pattern.text, escape.text)
	if err != nil {
		p.fail(pattern.offset, "%v", err)
	}
	return runs
}

func (p *parser) sum() operand     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() operand { return p.arithmetic(p.signed, "*", "/", "%") }

func (p *parser) arithmetic(term func() operand, operators ...string) operand {
	defer p.restoreDepth(p.depth)
	left := term()
	for p.at(operators...) {
		operator := p.advance().text[0]
		p.deepen()
		left = operand{&arithmetic{operator, p.number(left), p.number(term())}, numberShape, left.offset}
	}
	return left
}

func (p *parser) signed() operand {
	if !p.at("+", "-") {
		return p.primary()
	}
	defer p.restoreDepth(p.depth)
	sign := p.advance()
	p.deepen()
	if p.token.kind == numberToken {
		return operand{p.literal(sign.text), numberShape, sign.offset}
	}
	return operand{&arithmetic{sign.text[0], new(integer(0)), p.number(p.signed())}, numberShape, sign.offset}
}

func (p *parser) primary() operand {
	offset := p.token.offset
	switch {
	case p.token.kind == numberToken:
		return operand{p.literal(""), numberShape, offset}
	case p.token.kind == stringToken:
		return operand{&value{kind: stringKind, untyped: p.untyped, text: p.advance().text}, stringShape, offset}
	case p.token.kind == nameToken:
		return operand{p.identifier(), anyShape, offset}
	case p.at("TRUE", "FALSE"):
		return operand{new(boolean(p.advance().text == "TRUE")), conditionShape, offset}
	case p.at("("):
		return p.parenthesised()
	case p.at("NULL"):
		p.fail(offset, "NULL can only be tested for with IS NULL or IS NOT NULL")
	default:
		p.unexpected("a name or a value")
	}
	return operand{}
}

func (p *parser) parenthesised() operand {
	defer p.restoreDepth(p.depth)
	p.deepen()
	offset := p.advance().offset
	inner := p.disjunction()
	p.expect(")")
	return operand{inner.expression, inner.shape, offset}
}

func (p *parser) identifier() expression {
	name := p.advance()
	switch {
	case p.at("("):
		p.fail(name.offset, "functions such as %s are not supported", name)
	case p.token.kind == stringToken && (strings.EqualFold(name.text, "XPATH") || strings.EqualFold(name.text, "XQUERY")):
		p.fail(name.offset, "%s is not supported: a selector cannot read the body", name)
	}
	return &identifier{name.text, headers[name.text], p.untyped}
}

func (p *parser) literal(sign string) expression {
	v, err := parseLiteral(sign, p.token.text)
	if errors.Is(err, strconv.ErrRange) {
		p.fail(p.token.offset, "the number %s is out of range", p.token)
	} else if err != nil {
		p.fail(p.token.offset, "%s is not a number", p.token)
	}
	p.advance()
	return &v
}
