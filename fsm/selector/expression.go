package selector

import (
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// subject is what a selector is asked about.
type subject struct {
	*message.Message
	deliveries int
}

type expression interface{ evaluate(subject) value }

func (v *value) evaluate(subject) value { return *v }

// junction is an OR, which one yes decides, or an AND, which one no decides.
type junction struct {
	decisive truth
	terms    []expression
}

func (j *junction) evaluate(s subject) value {
	result := -j.decisive
	for _, term := range j.terms {
		switch term.evaluate(s).truth() {
		case j.decisive:
			return j.decisive.value()
		case unknown:
			result = unknown
		}
	}
	return result.value()
}

type negation struct{ operand expression }

func (n negation) evaluate(s subject) value { return (-n.operand.evaluate(s).truth()).value() }

type comparison struct {
	left, right expression
	accepts     relation
}

var comparisons = map[string]relation{
	"=": equal, "<>": less | greater | unrelated,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// orders reports whether the operator r tells less from greater.
func (r relation) orders() bool { return (r&less != 0) != (r&greater != 0) }

func (r relation) test(a, b value) truth {
	switch {
	case a.kind == nullKind || b.kind == nullKind:
		return unknown
	case relate(a, b, r.orders())&r != 0:
		return yes
	default:
		return no
	}
}

func (c *comparison) evaluate(s subject) value {
	return c.accepts.test(c.left.evaluate(s), c.right.evaluate(s)).value()
}

type between struct {
	operand, low, high expression
	negated            bool
}

func (b *between) evaluate(s subject) value {
	v, low, high := b.operand.evaluate(s), b.low.evaluate(s), b.high.evaluate(s)
	if b.negated {
		return max(less.test(v, low), greater.test(v, high)).value()
	}
	return min((greater|equal).test(v, low), (less|equal).test(v, high)).value()
}

type isNull struct{ operand expression }

func (n isNull) evaluate(s subject) value { return boolean(n.operand.evaluate(s).kind == nullKind) }

type membership struct {
	operand expression
	members map[string]bool
}

func (m *membership) evaluate(s subject) value {
	v := m.operand.evaluate(s)
	if v.kind != stringKind {
		return value{}
	}
	return boolean(m.members[v.text])
}

type arithmetic struct {
	operator    byte
	left, right expression
}

func (a *arithmetic) evaluate(s subject) value {
	x, xIsNumber := a.left.evaluate(s).number()
	y, yIsNumber := a.right.evaluate(s).number()
	switch {
	case !xIsNumber || !yIsNumber:
		return value{}
	case a.operator == '/': // never rounded, as in ActiveMQ
		return float(x.promoted() / y.promoted())
	case x.kind == integerKind && y.kind == integerKind && (a.operator != '%' || y.integer != 0):
		return integer(calculate(a.operator, x.integer, y.integer, func(x, y int64) int64 { return x % y }))
	default:
		return float(calculate(a.operator, x.promoted(), y.promoted(), math.Mod))
	}
}

func calculate[T int64 | float64](operator byte, x, y T, remainder func(T, T) T) T {
	switch operator {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	default:
		return remainder(x, y)
	}
}
