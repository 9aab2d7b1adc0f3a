package fsm

import (
	"math"
	"strings"
)

// What each record does. One that names a queue or message which is gone does nothing:
// the leader may have proposed it before it saw the removal.

func (s *State) declare(d Declaration) {
	if q := s.queues[d.ID]; q != nil {
		q.Declaration = d
		return
	}
	s.queues[d.ID] = &Queue{Declaration: d}
	s.lastQueue = max(s.lastQueue, d.ID)
}

func (s *State) drop(id QueueID) {
	q := s.queues[id]
	if q == nil {
		return
	}
	delete(s.queues, id)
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
	*q = Queue{Declaration: q.Declaration} // for whoever still has the pointer
}

func (s *State) send(send *Send, rec *record) {
	ref := Ref{Blob: rec.blob, Group: send.Group, Deadline: send.Deadline}
	if send.EndsGroup {
		ref.Flags |= EndsGroup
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
				continue
			}
			s.remember(&send.Identity, route.Destination, send.KeepDuplicateIDs)
		}
		ref.ID = s.nextID(int(send.Priority))
		s.store(ref, route.Targets, rec.head)
		if route.Retain {
			s.hold(&ref)
			s.clearRetained(route.Destination.Name)
			s.retained[strings.Clone(route.Destination.Name)] = ref
		}
	}
}

func (s *State) nextID(priority int) MessageID {
	s.lastID = s.lastID.Next(s.applying.now, priority)
	return s.lastID
}

// store adds a message with the newest id to each target, and reports whether any took it.
// Only subscriptions share that id: any other copy is a message in its own right, and gets its own.
func (s *State) store(ref Ref, targets []Target, head []byte) (stored bool) {
	shared := ref.ID
	for _, target := range targets {
		q := s.queues[target.Queue]
		if q == nil || q.lanes[shared.Priority()].reaches(shared) {
			continue
		}
		if ref.ID = shared; len(targets) > 1 && q.Role != Subscription {
			ref.ID = s.nextID(shared.Priority())
		}
		if ref.Flags &^= Marked; target.Marked {
			ref.Flags |= Marked
		}
		s.insert(q, &ref)
		s.report(Effect{Kind: Stored, Queue: q.ID, ID: ref.ID, Deadline: ref.Deadline, Head: head})
		stored = true
	}
	return stored
}

func (s *State) locate(queue QueueID, id MessageID) (q *Queue, l *lane, p position, ok bool) {
	if q = s.queues[queue]; q != nil {
		l, p, ok = q.locate(id)
	}
	return q, l, p, ok
}

func (s *State) remove(queue QueueID, id MessageID) {
	q, l, p, ok := s.locate(queue, id)
	if !ok {
		return
	}
	ref := l.get(p)
	l.remove(p, &s.share)
	q.count--
	q.bytes -= s.release(&ref)
	s.report(Effect{Kind: Removed, Queue: queue, ID: id})
}

func (s *State) change(queue QueueID, id MessageID, edit func(*Ref)) {
	if _, l, p, ok := s.locate(queue, id); ok {
		ref := l.get(p)
		edit(&ref)
		l.writable(p.chunk, &s.share).set(p.slot, &ref)
	}
}

func (s *State) mark(queue QueueID, first, last MessageID) {
	if q := s.queues[queue]; q != nil && first.Priority() < priorities {
		q.lanes[first.Priority()].mark(first, last, &s.share)
	}
}

func (s *State) fail(queue QueueID, id MessageID, notBefore int64) {
	s.change(queue, id, func(ref *Ref) {
		ref.Deliveries = min(ref.Deliveries, math.MaxUint16-1) + 1
		ref.NotBefore = notBefore
	})
}

func (s *State) move(m *Move) {
	q, l, p, ok := s.locate(m.Queue, m.ID)
	if !ok {
		return
	}
	old := l.get(p)
	moved := Ref{
		ID: s.nextID(m.ID.Priority()), Blob: old.Blob, Flags: old.Flags & (Large | EndsGroup | Fired),
		Group: old.Group, Deadline: m.Deadline, death: internDeath(m.Death),
	}
	if q.Role == Schedule {
		moved.Flags |= Fired
	}
	switch stored := s.store(moved, m.Targets, nil); {
	case !stored && len(m.Targets) > 0:
	case m.Again != 0:
		s.change(m.Queue, m.ID, func(ref *Ref) { ref.Deadline, ref.Repeats = m.Again, ref.Repeats+1 })
	default:
		s.remove(m.Queue, m.ID)
	}
}

func (s *State) copyRetained(topic string, queue QueueID) {
	if ref, ok := s.retained[topic]; ok {
		ref.ID, ref.Flags = s.nextID(ref.ID.Priority()), ref.Flags|Retained
		s.store(ref, []Target{{Queue: queue}}, nil)
	}
}

func (s *State) clearRetained(topic string) {
	if ref, ok := s.retained[topic]; ok {
		s.release(&ref)
		delete(s.retained, topic)
	}
}

func (s *State) setNote(space, key, value string) {
	notes := s.notes[space]
	switch {
	case value == "":
		if delete(notes, key); len(notes) == 0 {
			delete(s.notes, space)
		}
	case notes == nil:
		s.notes[space] = map[string]string{key: value}
	default:
		notes[key] = value
	}
}
