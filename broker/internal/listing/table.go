package listing

import (
	"slices"
	"strings"
)

// Row is what a list is made of.
type Row interface {
	comparable
	// Key is unique, never changes, and orders the rows that a column does not tell apart.
	Key() string
}

func byKey[R Row](a, b R) int { return strings.Compare(a.Key(), b.Key()) }

// Sorted puts rows in the order that Pick expects.
func Sorted[R Row](rows []R) []R {
	slices.SortFunc(rows, byKey)
	return rows
}

// Table keeps rows in the order of their keys, and puts off that work until they are read. The zero value is empty.
type Table[R Row] struct {
	byKey  map[string]R
	sorted []R
	added  []R
	gone   map[R]bool
}

// Get returns the row with that key, or the zero value.
func (t *Table[R]) Get(key string) R { return t.byKey[key] }

// Add adds a new row, whose key no other has.
func (t *Table[R]) Add(row R) {
	if t.byKey == nil {
		t.byKey, t.gone = map[string]R{}, map[R]bool{}
	}
	t.byKey[row.Key()], t.added = row, append(t.added, row)
}

// Remove takes a row out for good.
func (t *Table[R]) Remove(row R) {
	delete(t.byKey, row.Key())
	t.gone[row] = true
}

// Tidy lets go of the rows that were removed, once they outnumber the others. It counts as a call of Rows.
func (t *Table[R]) Tidy() {
	if len(t.gone) > len(t.byKey) {
		t.Rows()
	}
}

// Rows returns all rows in order. The slice is good until the next call.
func (t *Table[R]) Rows() []R {
	if len(t.added) > 0 {
		merged := make([]R, 0, len(t.sorted)+len(t.added))
		for _, row := range Sorted(t.added) {
			i, _ := slices.BinarySearchFunc(t.sorted, row, byKey)
			merged, t.sorted = append(append(merged, t.sorted[:i]...), row), t.sorted[i:]
		}
		t.sorted, t.added = append(merged, t.sorted...), nil
	}
	if len(t.gone) > 0 {
		t.sorted = slices.DeleteFunc(t.sorted, func(row R) bool { return t.gone[row] })
		t.gone = map[R]bool{}
	}
	return t.sorted
}
