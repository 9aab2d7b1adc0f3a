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
//
// It is an interface so that the B-tree's types stay out of the state's. The compiler would otherwise
// instantiate them again in every package that can reach the state, which doubles the time of a build.
type Map[K, V any] interface {
	Len() int
	Get(key K) (value V, ok bool)
	// Set stores a key and its value, and returns the value that it replaces.
	Set(key K, value V) (old V, replaced bool)
	// Delete removes a key, and returns the value that it had.
	Delete(key K) (old V, ok bool)
	// All yields every key in order.
	All(yield func(K, V) bool)
	// From yields, in order, the keys that are not below first.
	From(first K) iter.Seq2[K, V]
	// Clone returns a copy, which another goroutine may read while this one changes. It counts as a change.
	Clone() Map[K, V]
}

type sorted[K, V any] struct{ tree *btree.BTreeG[entry[K, V]] }

type entry[K, V any] struct {
	key   K
	value V
}

// New returns an empty map in the natural order of its keys.
func New[K cmp.Ordered, V any]() Map[K, V] {
	return sorted[K, V]{btree.NewG(degree, func(a, b entry[K, V]) bool { return a.key < b.key })}
}

// NewFunc returns an empty map in the order that compare gives.
func NewFunc[K, V any](compare func(a, b K) int) Map[K, V] {
	return sorted[K, V]{btree.NewG(degree, func(a, b entry[K, V]) bool { return compare(a.key, b.key) < 0 })}
}

func (m sorted[K, V]) Len() int { return m.tree.Len() }

func (m sorted[K, V]) Get(key K) (value V, ok bool) {
	e, ok := m.tree.Get(entry[K, V]{key: key})
	return e.value, ok
}

func (m sorted[K, V]) Set(key K, value V) (old V, replaced bool) {
	e, replaced := m.tree.ReplaceOrInsert(entry[K, V]{key, value})
	return e.value, replaced
}

func (m sorted[K, V]) Delete(key K) (old V, ok bool) {
	e, ok := m.tree.Delete(entry[K, V]{key: key})
	return e.value, ok
}

func (m sorted[K, V]) All(yield func(K, V) bool) {
	m.tree.Ascend(func(e entry[K, V]) bool { return yield(e.key, e.value) })
}

func (m sorted[K, V]) From(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.tree.AscendGreaterOrEqual(entry[K, V]{key: first}, func(e entry[K, V]) bool { return yield(e.key, e.value) })
	}
}

func (m sorted[K, V]) Clone() Map[K, V] { return sorted[K, V]{m.tree.Clone()} }
