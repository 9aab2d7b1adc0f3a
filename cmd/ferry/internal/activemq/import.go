// Package activemq turns the activemq.xml of ActiveMQ Classic into a ferry config file.
package activemq

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

// Result is an imported configuration.
type Result struct {
	// Config is the TOML text. It ends with the Report, as comments.
	Config string
	// Report lists what is left to do, and everything that was not carried over.
	Report string
}

// A finding is a part of the XML that the config does not reflect.
type finding struct {
	line      int
	what, why string
	harmless  bool // ferry has no need of it
}

type importer struct {
	dir        string
	root       *element
	properties map[string]string
	out        document
	policies   []*policy
	findings   []finding
	toDo       []string
}

// Import converts a file. properties gives values for its ${placeholders}.
func Import(path string, properties map[string]string) (Result, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Result{}, err
	}
	root, err := parseXML(text)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", path, err)
	}
	broker := cmp.Or(root.first("beans", "broker"), root.first("broker"))
	if broker == nil {
		return Result{}, fmt.Errorf("%s has no <broker> element, so it is not an ActiveMQ Classic configuration", path)
	}
	for _, other := range root.find(func(e *element) bool { return e.name == "broker" && e != broker }) {
		other.used = false
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Result{}, err
	}
	im := &importer{dir: dir, root: root}
	im.resolvePlaceholders(root, properties)
	im.connectors(broker)
	im.limits(broker)
	im.store(broker)
	im.destinations(broker)
	im.security(broker)
	im.listLeftovers(root)
	return im.result(filepath.Base(path)), nil
}

func (im *importer) skip(e *element, what, why string) {
	im.findings = append(im.findings, finding{line: e.line, what: what, why: why})
}

// value takes an attribute, or lists it and returns nothing if its value is not known.
func (im *importer) value(e *element, name string) string {
	text := e.take(name)
	if why := unknownValue(text); why != "" {
		im.skip(e, describe(e, name), why)
		return ""
	}
	return text
}

// number takes a numeric attribute, or returns otherwise.
func (im *importer) number(e *element, name string, otherwise int64) int64 {
	text := im.value(e, name)
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return n
	}
	if text != "" {
		im.skip(e, describe(e, name), "it is not a whole number")
	}
	return otherwise
}

func isTrue(text string) bool { return strings.EqualFold(text, "true") }

func milliseconds(n int64) string { return config.Quote(fmt.Sprintf("%dms", n)) }

func (im *importer) result(source string) Result {
	slices.SortStableFunc(im.findings, func(a, b finding) int { return a.line - b.line })
	var lost, harmless []string
	for _, f := range im.findings {
		line := fmt.Sprintf("line %d: %s: %s", f.line, f.what, f.why)
		if f.harmless {
			harmless = append(harmless, line)
		} else {
			lost = append(lost, line)
		}
	}
	report := paragraph("Still to do:", im.toDo) + paragraph("Not carried over:", lost) + paragraph("Not needed by ferry:", harmless)
	var text strings.Builder
	fmt.Fprintf(&text, "# Imported from %s. Check it with \"ferry config check\".\n%s\n", config.Quote(source), &im.out)
	for line := range strings.Lines(report) {
		text.WriteString("# " + line)
	}
	return Result{Config: text.String(), Report: report}
}

func paragraph(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	text := title + "\n"
	for _, line := range lines {
		// Names from the XML must not break out of their comment.
		text += "  " + strings.Map(func(r rune) rune {
			if r < ' ' || r == 0x7F {
				return ' '
			}
			return r
		}, line) + "\n"
	}
	return text
}

// document is TOML in the making. Its zero value is empty.
type document struct{ tables []*table }

type table struct {
	header string // empty for the top of the file
	keys   []string
	values map[string]string
}

func (d *document) table(path ...string) *table {
	for i, part := range path {
		path[i] = config.QuoteKey(part)
	}
	header := strings.Join(path, ".")
	if i := slices.IndexFunc(d.tables, func(t *table) bool { return t.header == header }); i >= 0 {
		return d.tables[i]
	}
	t, place := &table{header: header, values: map[string]string{}}, len(d.tables)
	if header == "" {
		place = 0
	}
	d.tables = slices.Insert(d.tables, place, t)
	return t
}

// set takes a value that is TOML already.
func (t *table) set(key, value string) {
	if t.values[key] == "" {
		t.keys = append(t.keys, key)
	}
	t.values[key] = value
}

func (d *document) String() string {
	var text strings.Builder
	for _, t := range d.tables {
		if len(t.keys) > 0 && t.header != "" {
			fmt.Fprintf(&text, "\n[%s]\n", t.header)
		}
		for _, key := range t.keys {
			fmt.Fprintf(&text, "%s = %s\n", key, t.values[key])
		}
	}
	return text.String()
}
