// Package changed remembers which things have changed since somebody last looked.
package changed

// limit bounds a List that nobody takes any more.
const limit = 1 << 16

// Mark is a thing's own note that it is in a List. It spares each further change a look-up.
type Mark struct{ round uint64 }

// List collects things. It collects nothing before its first Take. The zero value is ready for use.
type List[T any] struct {
	items []T
	round uint64
	on    bool
}

// Add notes a change to the item that has this mark.
func (l *List[T]) Add(item T, mark *Mark) {
	if mark.round != l.round {
		l.add(item, mark)
	}
}

// Note is Add for an item that has no mark, and so may be listed twice.
func (l *List[T]) Note(item T) { l.add(item, new(Mark)) }

func (l *List[T]) add(item T, mark *Mark) {
	if mark.round = l.round; len(l.items) == limit {
		l.items, l.on = nil, false
	}
	if l.on {
		l.items = append(l.items, item)
	}
}

// Take empties the list. Unless it was complete, anything may have changed.
func (l *List[T]) Take() (items []T, complete bool) {
	items, complete = l.items, l.on
	l.items, l.on, l.round = nil, true, l.round+1
	return items, complete
}
