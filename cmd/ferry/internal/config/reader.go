package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxProblems = 20

// problems collects everything that is wrong, so that one run names it all.
type problems []error

func (p problems) err() error {
	if len(p) > maxProblems {
		p = append(p[:maxProblems:maxProblems], fmt.Errorf("and %d more", len(p)-maxProblems))
	}
	return errors.Join(p...)
}

// A reader stands at one key of one source, and reports problems with that place.
type reader struct {
	file     string // the config file, if that is the source
	source   string // or else the flag or variable
	key      string
	problems *problems
}

func (r *reader) at(key string) *reader {
	inner := *r
	inner.key = strings.TrimPrefix(r.key+"."+QuoteKey(key), ".")
	return &inner
}

// place names where n stands, as in "ferry.toml:12: limits.page_size" or "--page-size".
func (r *reader) place(n *node) string {
	switch {
	case r.file != "":
		return fmt.Sprintf("%s:%d: %s", r.file, n.line, r.key)
	case n.line > 0:
		return r.source + ": " + r.key
	}
	return r.source
}

func (r *reader) report(n *node, err error) {
	if err != nil {
		*r.problems = append(*r.problems, fmt.Errorf("%s: %w", r.place(n), err))
	}
}

// readTable reads the keys of one user, group or policy.
func (r *reader) readTable(table *node, settings []setting) {
	for _, key := range table.keys {
		inner, n := r.at(key), table.values[key]
		if s, ok := find(settings, key); ok {
			inner.report(n, s.read(inner, n))
		} else {
			inner.report(n, unknownInTable(key, n, settings))
		}
	}
}

func unknownInTable(key string, n *node, settings []setting) error {
	if key == "password" {
		return errors.New(`passwords are stored hashed; set password_hash to what "ferry passwd" prints`)
	}
	if s, ok := find(defaults().settings(), key); ok && n.kind != tableNode {
		return misplaced(s.key)
	}
	if n.kind == tableNode {
		return errors.New(`unknown key; a name with dots needs quotes, as in [policies."orders.eu"]`)
	}
	return fmt.Errorf("unknown key%s", suggest(key, keysOf(settings)))
}

// unknownInFile finds the setting that key was meant to be, in whichever table it belongs.
func unknownInFile(key string, settings []setting) error {
	table, leaf := cutKey(key)
	var siblings, leaves []string
	for _, s := range settings {
		itsTable, itsLeaf := cutKey(s.key)
		if itsLeaf == leaf {
			return misplaced(s.key)
		}
		if leaves = append(leaves, itsLeaf); itsTable == table {
			siblings = append(siblings, itsLeaf)
		} else if table == "" && !slices.Contains(siblings, itsTable) {
			siblings = append(siblings, itsTable)
		}
	}
	if closest(leaf, siblings) == "" {
		for _, s := range settings {
			if fold(s.key) == fold(key) {
				return misplaced(s.key)
			}
		}
		if i := slices.Index(leaves, closest(leaf, leaves)); i >= 0 {
			return misplaced(settings[i].key)
		}
	}
	return fmt.Errorf("unknown key%s", suggest(leaf, siblings))
}

func misplaced(key string) error {
	table, leaf := cutKey(key)
	if table == "" {
		return fmt.Errorf("unknown key here; %s belongs at the top of the file, before the first [table]", leaf)
	}
	return fmt.Errorf("unknown key here; did you mean %s under [%s]?", leaf, table)
}

func cutKey(key string) (table, leaf string) {
	if table, leaf, nested := strings.Cut(key, "."); nested {
		return table, leaf
	}
	return "", key
}

func find(settings []setting, key string) (setting, bool) {
	if i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key }); i >= 0 {
		return settings[i], true
	}
	return setting{}, false
}

func keysOf(settings []setting) []string {
	keys := make([]string, len(settings))
	for i, s := range settings {
		keys[i] = s.key
	}
	return keys
}
