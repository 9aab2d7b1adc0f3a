package live

import (
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// ChangeFilters ends the subscriptions to the patterns in drop, and then makes or alters those in put, whose memory it keeps.
func (b *Buffer) ChangeFilters(put []fsm.Filter, drop []string) error {
	change, err := b.topics.index.Change(&b.subscriber, put, drop)
	b.filters = change.Applied(b.filters)
	return err
}

// Moved says that the subscriber is reading, though not from the buffer.
func (b *Buffer) Moved() { b.moved = time.Now() }
