package live

import (
	"cmp"
	"slices"
)

// Kept is a message that was delivered, and stays in memory in case it is given back.
type Kept struct {
	message Message
	buffer  *Buffer
}

// Keep holds on to a message that is leaving under a tag, or returns nil unless memory is plentiful. That way
// a consumer which is slow to settle never holds a publisher back; it only cannot give the message back.
func (b *Buffer) Keep(m *Message, tag uint64) *Kept {
	if b.kept+m.weight() > b.limit() || b.topics.memory+int64(m.Size()) > b.topics.Limit()/2 {
		return nil
	}
	k := &Kept{*m, b}
	k.message.holders, k.message.firstTag = 0, cmp.Or(m.firstTag, tag)
	b.kept += m.weight()
	b.topics.Charge(m.Size())
	return k
}

// Free gives up the message.
func (k *Kept) Free() {
	k.buffer.kept -= k.message.weight()
	k.buffer.topics.Charge(-k.message.Size())
}

// Return puts the message ahead of those that were never delivered, and counts the attempt if it failed.
func (k *Kept) Return(failed bool) {
	b, m := k.buffer, &k.message
	if k.Free(); b.closed {
		return
	}
	if failed {
		m.Deliveries++
	}
	b.hold(m)
	place, _ := slices.BinarySearchFunc(b.returned, m.firstTag, func(other *Message, tag uint64) int { return cmp.Compare(other.firstTag, tag) })
	b.returned = slices.Insert(b.returned, place, m)
}
