package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A node is a value as it was written, with where it stands: in the file, a flag or a variable.
type node struct {
	kind   nodeKind
	line   int
	text   string  // of a scalar
	items  []*node // of a list
	keys   []string
	values map[string]*node // of a table
}

type nodeKind uint8

const (
	scalarNode nodeKind = iota
	listNode
	tableNode
)

func newTable(line int) *node { return &node{kind: tableNode, line: line, values: map[string]*node{}} }

// child returns the value under key, which it first sets to otherwise if there is none.
func (n *node) child(key string, otherwise *node) *node {
	if n.kind == listNode { // [[a]] and then [a.b]
		return n.items[len(n.items)-1].child(key, otherwise)
	}
	if n.values[key] == nil {
		n.keys = append(n.keys, key)
		n.values[key] = otherwise
	}
	return n.values[key]
}

// syntaxError is a line that is not TOML. It never quotes the line, which may hold a secret.
type syntaxError struct {
	line int
	text string
}

func (e *syntaxError) Error() string { return e.text }

// parseDocument reads TOML into a tree. It forgives the slips whose meaning is plain.
func parseDocument(text string) (*node, *syntaxError) {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = mend(line)
	}
	data := []byte(strings.Join(lines, "\n"))
	// The decoder knows all of TOML's rules, and the parser below knows the lines.
	if err := toml.Unmarshal(data, &map[string]any{}); err != nil {
		return nil, explain(err, lines)
	}
	var parser unstable.Parser
	parser.Reset(data)
	b := builder{data: string(data), line: 1}
	root := newTable(0)
	for table := root; parser.NextExpression(); {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			b.assign(table, e)
		} else {
			table = b.open(root, e)
		}
	}
	return root, nil
}

var (
	spacedAssignment = regexp.MustCompile(`^([\s\x{A0}]*[\w.-]+[\s\x{A0}]*=[\s\x{A0}]*|[\s\x{A0}]+)`)
	unquotedQuantity = regexp.MustCompile(`^(\s*[\w.-]+\s*=\s*)(\d[\d.]*[ \x{A0}]*[a-zA-Z]+)(\s*(?:#.*)?)$`)
	unquotedText     = regexp.MustCompile(`^\s*[\w.-]+\s*=\s*\[?\s*[^\s"'\[{]`)
	colonAssignment  = regexp.MustCompile(`^\s*[\w.-]+\s*:`)
	missingValue     = regexp.MustCompile(`^\s*[\w.-]+\s*=\s*(#.*)?$`)
)

// mend quotes a bare 1 gb or 30s, and undoes the no-break spaces of text copied from a web page.
func mend(line string) string {
	if lead := spacedAssignment.FindString(line); lead != "" {
		line = strings.ReplaceAll(lead, "\u00A0", " ") + line[len(lead):]
	}
	return unquotedQuantity.ReplaceAllString(line, `$1"$2"$3`)
}

func explain(err error, lines []string) *syntaxError {
	result := &syntaxError{text: strings.TrimPrefix(err.Error(), "toml: ")}
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return result
	}
	result.line, _ = decodeErr.Position()
	if hint := hintFor(lines[min(max(result.line, 1), len(lines))-1]); hint != "" && !strings.Contains(result.text, "already") {
		result.text = hint
	}
	return result
}

func hintFor(line string) string {
	trimmed := strings.TrimSpace(line)
	switch {
	case strings.HasPrefix(trimmed, "```"):
		return "this is a Markdown code fence; remove the line"
	case strings.HasPrefix(trimmed, "<"):
		return `this is XML, not TOML; "ferry config import" converts an activemq.xml`
	case strings.HasPrefix(trimmed, ";"), strings.HasPrefix(trimmed, "//"):
		return "a comment starts with #"
	case strings.ContainsAny(line, "“”‘’\u0093\u0094"):
		return `these quotes are typographic; use plain ones (")`
	case strings.Contains(line, `\`) && strings.Contains(line, `"`):
		return backslashHint
	case colonAssignment.MatchString(line):
		return "write key = value, with an equals sign"
	case missingValue.MatchString(line):
		return "the value is missing"
	case unquotedText.MatchString(line):
		return `the value is not TOML; text needs quotes, as in key = "text", and numbers have no commas`
	case strings.HasPrefix(trimmed, "[") && strings.ContainsAny(line, ">*/@") && !strings.ContainsAny(line, `"'`):
		return `a name with special characters needs quotes, as in [policies."queue://orders.>"]`
	}
	return ""
}

const backslashHint = `a backslash starts an escape between double quotes; use single ones, as in 'C:\ferry'`

// builder turns the parser's expressions into nodes, counting lines as it goes.
type builder struct {
	data   string
	offset int
	line   int
}

func (b *builder) lineOf(n *unstable.Node) int {
	if offset := int(n.Raw.Offset); offset > b.offset {
		b.line += strings.Count(b.data[b.offset:offset], "\n")
		b.offset = offset
	}
	return b.line
}

// descend follows a dotted key to the table that holds its last part.
func (b *builder) descend(table *node, e *unstable.Node) (parent *node, key string, line int) {
	for parts := e.Key(); parts.Next(); {
		key, line = string(parts.Node().Data), b.lineOf(parts.Node())
		if !parts.IsLast() {
			table = table.child(key, newTable(line))
		}
	}
	return table, key, line
}

func (b *builder) open(root *node, header *unstable.Node) *node {
	parent, key, line := b.descend(root, header)
	table := newTable(line)
	if header.Kind == unstable.Table {
		return parent.child(key, table)
	}
	list := parent.child(key, &node{kind: listNode, line: line})
	list.items = append(list.items, table)
	return table
}

func (b *builder) assign(table *node, pair *unstable.Node) {
	parent, key, _ := b.descend(table, pair)
	parent.child(key, b.value(pair.Value()))
}

func (b *builder) value(v *unstable.Node) *node {
	line := b.lineOf(v)
	switch v.Kind {
	case unstable.Array:
		list := &node{kind: listNode, line: line}
		for items := v.Children(); items.Next(); {
			list.items = append(list.items, b.value(items.Node()))
		}
		return list
	case unstable.InlineTable:
		table := newTable(line)
		for pairs := v.Children(); pairs.Next(); {
			b.assign(table, pairs.Node())
		}
		return table
	default:
		return &node{line: line, text: string(v.Data)}
	}
}
