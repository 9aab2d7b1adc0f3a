// Package deque is a queue in a slice that allocates nothing in steady use and little when idle.
package deque

import "slices"

// keptCapacity is the most room that an emptied Deque holds on to.
const keptCapacity = 4096

// Deque is a first-in, first-out list. The zero value is empty.
type Deque[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (d *Deque[T]) Len() int { return len(d.items) - d.head }

// Items returns the items in order. The slice is good until the next change.
func (d *Deque[T]) Items() []T { return d.items[d.head:] }

// Front returns the first item, which must exist.
func (d *Deque[T]) Front() *T { return &d.items[d.head] }

// Back returns the last item, which must exist.
func (d *Deque[T]) Back() *T { return &d.items[len(d.items)-1] }

// Push adds items at the back.
func (d *Deque[T]) Push(items ...T) {
	d.makeRoom(len(items))
	d.items = append(d.items, items...)
}

// Insert puts an item before the one at position i.
func (d *Deque[T]) Insert(i int, item T) {
	if i == 0 && d.head > 0 {
		d.head--
		d.items[d.head] = item
		return
	}
	d.makeRoom(1)
	d.items = slices.Insert(d.items, d.head+i, item)
}

func (d *Deque[T]) makeRoom(n int) {
	if len(d.items)+n > cap(d.items) && d.head >= d.Len() {
		kept := copy(d.items, d.items[d.head:])
		clear(d.items[kept:])
		d.items, d.head = d.items[:kept], 0
	}
}

// Pop removes and returns the first item, which must exist.
func (d *Deque[T]) Pop() T {
	item := d.items[d.head]
	d.Drop(1)
	return item
}

// Drop removes the first n items.
func (d *Deque[T]) Drop(n int) {
	clear(d.items[d.head : d.head+n])
	if d.head += n; d.head == len(d.items) {
		d.items, d.head = d.items[:0], 0
		if cap(d.items) > keptCapacity {
			d.items = nil
		}
	}
}

// Trim gives up the room of an empty Deque.
func (d *Deque[T]) Trim() {
	if d.Len() == 0 {
		*d = Deque[T]{}
	}
}

// DeleteFunc removes the items for which drop is true.
func (d *Deque[T]) DeleteFunc(drop func(T) bool) {
	d.items = d.items[:d.head+len(slices.DeleteFunc(d.Items(), drop))]
	d.Drop(0)
}
