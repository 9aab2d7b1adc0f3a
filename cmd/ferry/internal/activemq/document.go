package activemq

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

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
	t, place := newTable(), len(d.tables)
	if t.header = header; header == "" {
		place = 0
	}
	d.tables = slices.Insert(d.tables, place, t)
	return t
}

func newTable() *table { return &table{values: map[string]string{}} }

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
