package consume

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
)

// freeBytes is what a round may hold without leave from the budget, so that small messages always flow.
const freeBytes = 16 << 10

// weigh pays for an assignment's place in a round, and returns its size. If the budget has no room,
// the round ends with this one, and it is streamed. So a pump never waits for memory.
func (r *Receiver) weigh(next *round, a *assignment) (size int) {
	if r.Streams && len(a.parts) > 0 {
		a.streamed = true
		return stored.PageBytes
	}
	size = a.size()
	if next.bytes += int64(size); next.bytes <= next.reserved+freeBytes {
		return size
	}
	if more := int64(max(size, memory.PieceSize)); r.hub.Term.Memory.Output().TryReserve(more) {
		next.reserved += more
		return size
	}
	a.streamed = r.Streams && a.isStored() && size > freeBytes
	return stored.PageBytes
}

// open is load for a message that is streamed.
func (a *assignment) open(d *Delivery) (wanted bool, err error) {
	header, body, err := a.consumer.hub.Reader.Open(a.ref.Blob, a.parts)
	if errors.Is(err, stored.ErrGone) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if body.Size() > 0 {
		d.Large = body
	}
	withoutParts := *a
	withoutParts.parts = nil
	return withoutParts.load(d.Message, header)
}

// fit reads a large body into the message, for a sink that does not stream.
func (r *Receiver) fit(d *Delivery) (err error) {
	if d.Large != nil && !r.Streams {
		d.Message.Body, err = d.Large.Bytes()
		d.Large = nil
	}
	return err
}
