package commit

import "github.com/ferrymq/ferry/broker/internal/refusal"

// Round is the part of an Output that its pump takes at one time, and then writes without the lock.
type Round[D any] struct {
	Steps      []Step
	Frames     []byte
	Calls      []func() error
	Deliveries []D
}

// Reset empties the round and keeps its room.
func (r *Round[D]) Reset() {
	clear(r.Calls)
	clear(r.Deliveries)
	*r = Round[D]{r.Steps[:0], r.Frames[:0], r.Calls[:0], r.Deliveries[:0]}
}

// Await waits until there is something to Take. It returns false once the Output is closed and empty, or has failed.
func (o *Output[D]) Await(w Waiter) (more bool, err error) {
	for {
		switch {
		case o.failure != nil:
			return false, o.failure
		case o.ready():
			return true, nil
		case o.closed && o.steps.Len() == 0:
			return false, nil
		}
		o.asleep = true
		w.Unlocked(func() {
			select {
			case <-o.wakeUp:
			case <-o.term.Done():
				err = refusal.ErrNotLeader
			}
		})
		if err != nil && o.failure == nil {
			return false, err
		}
	}
}

// Take moves the steps that may go into r, up to about so many deliveries and bytes.
// claim says whether a delivery is still to be written, and its size.
func (o *Output[D]) Take(r *Round[D], deliveries, bytes int, claim func(*D) (size int, wanted bool)) {
	for o.steps.Len() > 0 && len(r.Deliveries) < deliveries && bytes > 0 {
		if next := o.steps.Front(); next.gate > o.term.committed || o.heldBack(next.Kind, next.gate) {
			return
		}
		s := o.steps.Pop()
		switch s.Kind {
		case FrameStep:
			r.Frames = append(r.Frames, o.frames.Items()[:s.Size]...)
			o.frames.Drop(int(s.Size))
			bytes -= int(s.Size) + stepOverhead
		case CallStep:
			r.Calls = append(r.Calls, o.calls.Pop())
		case DeliveryStep:
			last := len(r.Deliveries)
			r.Deliveries = append(r.Deliveries, o.deliveries.Pop())
			size, wanted := claim(&r.Deliveries[last])
			if !wanted {
				clear(r.Deliveries[last:])
				r.Deliveries = r.Deliveries[:last]
				continue
			}
			bytes -= size
		}
		r.Steps = append(r.Steps, s)
	}
}
