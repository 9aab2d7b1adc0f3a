package fsm

import (
	"math"
	"strings"
)

// What each record does. One that names a queue or message which is gone does nothing:
// the leader may have proposed it before it saw the removal.

func (s *State) declare(d Declaration) {
	q := s.queues[d.ID]
	if q == nil {
		q = &Queue{epoch: s.share.epoch}
		s.queues[d.ID], s.lastQueue = q, max(s.lastQueue, d.ID)
		s.byID.Set(d.ID, q)
	} else {
		s.touch(q)
		s.undeclare(q)
	}
	q.Declaration = d
	s.footprint.add(d.footprint())
	s.producers.countQueue(&d, 1)
}

func (s *State) undeclare(q *Queue) {
	s.footprint.remove(q.footprint())
	s.producers.countQueue(&q.Declaration, -1)
}

func (s *State) drop(id QueueID) {
	q := s.queues[id]
	if q == nil {
		return
	}
	if q.place != nil {
		s.history().dropping(s, q)
	}
	s.touch(q)
	s.undeclare(q)
	delete(s.queues, id)
	s.byID.Delete(id)
	if q.Role == Plain {
		s.duplicateIDs.forget(q.Destination)
	}
	if len(s.large) == 0 {
		s.messages -= int64(q.count)
		s.bytes -= q.bytes
	} else {
		for ref := range q.From(0) {
			s.release(&ref)
		}
	}
	s.columnBytes -= q.columnBytes
	for _, l := range q.lanes {
		if l != nil {
			s.footprint.remove(laneOverhead, 0)
		}
	}
	*q = Queue{Declaration: q.Declaration, dropped: true} // for whoever still has the pointer
}

func (s *State) send(send *Send, rec *record) {
	ref := Ref{Blob: rec.blob, Group: send.Group, Deadline: send.Deadline}
	if send.EndsGroup {
		ref.Flags |= EndsGroup
	}
	if send.NonPersistent {
		ref.Flags |= NonPersistent
	}
	if len(rec.parts) > 0 {
		ref.Flags |= Large
		s.large[ref.Blob.At] = newLargeBody(rec.parts)
		s.hold(&ref)
		defer s.release(&ref) // so the parts go if nothing takes the message
	}
	identified := send.Identity != Identity{}
	for i := range send.Routes {
		route := &send.Routes[i]
		if identified {
			if s.Resent(&send.Identity, route.Destination) {
				s.report(Effect{Kind: Repeated})
				s.tellDuplicate(&ref, route.Targets, rec.head)
				continue
			}
			s.remember(&send.Identity, route.Destination, send.KeepDuplicateIDs)
		}
		ref.ID = s.nextID(int(send.Priority))
		s.store(ref, route.Targets, rec.head)
		if route.Retain {
			s.retain(strings.Clone(route.Destination.Name), &ref)
		}
	}
}

func (s *State) nextID(priority int) MessageID {
	s.lastID = s.lastID.Next(s.applying.now, priority)
	s.applying.issued++
	return s.lastID
}

// store adds a message with the newest id to each target, and reports whether any took it.
// Only subscriptions share that id: any other copy is a message in its own right, and gets its own.
func (s *State) store(ref Ref, targets []Target, head []byte) (stored bool) {
	shared := ref.ID
	var common commonSlots
	for i, target := range targets {
		var q *Queue
		if len(targets) < wideSend {
			q = s.queues[target.Queue]
		} else {
			q = s.wideTarget(i, target.Queue)
		}
		if q == nil || q.lane(shared.Priority()).reaches(shared) {
			continue
		}
		if ref.ID = shared; len(targets) > 1 && q.Role != Subscription {
			ref.ID = s.nextID(shared.Priority())
		}
		if ref.Flags &^= Marked; target.Marked {
			ref.Flags |= Marked
		}
		if len(targets) >= wideSend && ref.ID == shared && !target.Marked {
			s.insert(q, &ref, &common)
		} else {
			s.insert(q, &ref, nil)
		}
		s.report(Effect{Kind: Stored, Queue: q.ID, ID: ref.ID, Deadline: ref.Deadline, Head: head})
		if s.witnessed(q) {
			s.tell(s.event(Arrived, q, &ref, head))
		}
		stored = true
	}
	return stored
}

// wideTarget finds the queue at a place among many targets. It was mostly at the same place the last time.
func (s *State) wideTarget(place int, id QueueID) *Queue {
	a := &s.applying
	if place == len(a.wideTargets) {
		a.wideTargets = append(a.wideTargets, nil)
	}
	if q := a.wideTargets[place]; q == nil || q.ID != id || q.dropped {
		a.wideTargets[place] = s.queues[id]
	}
	return a.wideTargets[place]
}

func (s *State) locate(queue QueueID, id MessageID) (q *Queue, l *lane, p position, ok bool) {
	if q = s.queues[queue]; q != nil {
		l, p, ok = q.locate(id)
	}
	return q, l, p, ok
}

func (s *State) remove(queue QueueID, id MessageID) {
	if q, l, p, ok := s.locate(queue, id); ok {
		if s.witnessed(q) {
			s.tellLeft(q, new(l.get(p)), nil)
		}
		s.removeAt(q, l, p)
	}
}

func (s *State) removeAt(q *Queue, l *lane, p position) {
	ref := l.get(p)
	s.touch(q)
	l.remove(p, &s.share)
	s.countColumns(q, -ref.columnBytes())
	q.count--
	q.bytes -= s.release(&ref)
	s.report(Effect{Kind: Removed, Queue: q.ID, ID: ref.ID})
}

func (s *State) change(queue QueueID, id MessageID, edit func(*Ref)) {
	if q, l, p, ok := s.locate(queue, id); ok {
		s.touch(q)
		ref := l.get(p)
		before := ref
		if edit(&ref); ref.Deadline != before.Deadline {
			q.noteDeadline(ref.Deadline)
		}
		s.countColumns(q, ref.columnBytes()-before.columnBytes())
		l.writable(p.chunk, &s.share).set(p.slot, &ref)
	}
}

func (s *State) mark(queue QueueID, first, last MessageID) {
	if q := s.queues[queue]; q != nil && first.Priority() < priorities && q.lanes[first.Priority()] != nil {
		s.touch(q)
		q.lanes[first.Priority()].mark(first, last, &s.share)
	}
}

func (s *State) fail(queue QueueID, id MessageID, notBefore int64) {
	s.change(queue, id, func(ref *Ref) {
		ref.Deliveries = min(ref.Deliveries, math.MaxUint16-1) + 1
		ref.NotBefore = notBefore
	})
	s.tellFailed(queue, id)
}

func (s *State) move(m *Move, reason Blob) {
	q, l, p, ok := s.locate(m.Queue, m.ID)
	if !ok {
		return
	}
	old := l.get(p)
	moved := Ref{
		ID: s.nextID(m.ID.Priority()), Blob: old.Blob, Flags: old.Flags & (Large | EndsGroup | Fired | NonPersistent),
		Group: old.Group, Deadline: m.Deadline, death: internDeath(m.Death), reasonAt: reason.At, reasonSize: reason.Size,
	}
	if q.Role == Schedule {
		moved.Flags |= Fired
	}
	if s.witnessed(q) && m.Again == 0 {
		s.tellLeft(q, &old, m.Targets)
	}
	switch stored := s.store(moved, m.Targets, nil); {
	case !stored && len(m.Targets) > 0:
	case m.Again != 0:
		s.change(m.Queue, m.ID, func(ref *Ref) { ref.Deadline, ref.Repeats = m.Again, ref.Repeats+1 })
	default:
		_, l, p, _ = s.locate(m.Queue, m.ID) // Storing may have changed the lane.
		s.removeAt(q, l, p)
	}
}
