// Package ordered has a sorted map that can be copied at no cost, which is what a snapshot of a large state needs.
package ordered

import (
	"cmp"
	"iter"

	"github.com/google/btree"
)

// degree keeps a node to a KiB or two, since the first write after a Clone copies one at each level.
const degree = 16

// Map is a sorted map. It must not change while one of its iterators runs.
type Map[K, V any] struct{ tree *btree.BTreeG[entry[K, V]] }

type entry[K, V any] struct {
	key   K
	value V
}

// New returns an empty map in the natural order of its keys.
func New[K cmp.Ordered, V any]() Map[K, V] {
	return Map[K, V]{btree.NewG(degree, func(a, b entry[K, V]) bool { return a.key < b.key })}
}

// NewFunc returns an empty map in the order that compare gives.
func NewFunc[K, V any](compare func(a, b K) int) Map[K, V] {
	return Map[K, V]{btree.NewG(degree, func(a, b entry[K, V]) bool { return compare(a.key, b.key) < 0 })}
}

// Len returns the number of keys.
func (m Map[K, V]) Len() int { return m.tree.Len() }

// Get returns a key's value.
func (m Map[K, V]) Get(key K) (value V, ok bool) {
	e, ok := m.tree.Get(entry[K, V]{key: key})
	return e.value, ok
}

// Set stores a key and its value, and returns the value that it replaces.
func (m Map[K, V]) Set(key K, value V) (old V, replaced bool) {
	e, replaced := m.tree.ReplaceOrInsert(entry[K, V]{key, value})
	return e.value, replaced
}

// Delete removes a key, and returns the value that it had.
func (m Map[K, V]) Delete(key K) (old V, ok bool) {
	e, ok := m.tree.Delete(entry[K, V]{key: key})
	return e.value, ok
}

// All yields every key in order.
func (m Map[K, V]) All(yield func(K, V) bool) {
	m.tree.Ascend(func(e entry[K, V]) bool { return yield(e.key, e.value) })
}

// From yields, in order, the keys that are not below first.
func (m Map[K, V]) From(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.AscendGreaterOrEqual(entry[K, V]{key: first}, func(e entry[K, V]) bool { return yield(e.key, e.value) })
	}
}

// Clone returns a copy, which another goroutine may read while m changes. It counts as a change of m.
func (m Map[K, V]) Clone() Map[K, V] { return Map[K, V]{m.tree.Clone()} }
