package fsm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm/message"
)

// model is the state machine written in the most obvious way, with lists and sets.
type model struct {
	queues   map[QueueID][]modelMessage // in stored order
	declared map[QueueID]Declaration
	retained map[string]modelMessage
	notes    map[[2]string]string
	sent     map[string]map[string]bool // by producer
	silence  map[string]uint64
	closed   map[string]bool
	ids      map[message.Destination][]DuplicateID
	stages   map[StageID][]func()
	prepared map[StageID]bool
}

type modelMessage struct {
	content         string
	priority        int
	marked, suspect bool
	fired, retained bool
	endsGroup       bool
	deliveries      int
	repeats, group  uint32
	deadline        int64
	notBefore       int64
	death           Death
	id              MessageID // copied from the real state, so that later records can name the message
}

func newModel() *model {
	return &model{
		queues: map[QueueID][]modelMessage{}, declared: map[QueueID]Declaration{}, retained: map[string]modelMessage{},
		notes: map[[2]string]string{}, sent: map[string]map[string]bool{}, silence: map[string]uint64{},
		closed: map[string]bool{}, ids: map[message.Destination][]DuplicateID{},
		stages: map[StageID][]func(){}, prepared: map[StageID]bool{},
	}
}

// in runs change now, or when the stage commits.
func (m *model) in(stage StageID, change func()) {
	if stage == 0 {
		change()
	} else {
		m.stages[stage] = append(m.stages[stage], change)
	}
}

func (m *model) finish(stage StageID, commit bool) {
	for _, change := range m.stages[stage] {
		if commit {
			change()
		}
	}
	delete(m.stages, stage)
	delete(m.prepared, stage)
}

func (m *model) newLeader() {
	maps.DeleteFunc(m.stages, func(id StageID, _ []func()) bool { return !m.prepared[id] })
	for _, messages := range m.queues {
		for i := range messages {
			messages[i].suspect, messages[i].marked = messages[i].suspect || messages[i].marked, false
		}
	}
}

func (m *model) drop(id QueueID) {
	if d, ok := m.declared[id]; ok && d.Role == Plain {
		delete(m.ids, d.Destination)
	}
	delete(m.declared, id)
	delete(m.queues, id)
}

func (m *model) isResend(s *Send, d message.Destination) bool {
	producer, key := s.Identity.Producer, fmt.Sprint(d, s.Identity.Sequence)
	hasID := s.Identity.Duplicate != DuplicateID{}
	if m.sent[producer][key] || hasID && slices.Contains(m.ids[d], s.Identity.Duplicate) {
		return true
	}
	if hasID {
		ids := append(m.ids[d], s.Identity.Duplicate)
		m.ids[d] = ids[max(len(ids)-s.KeepDuplicateIDs, 0):]
	}
	if producer != "" {
		if m.sent[producer] == nil {
			m.sent[producer] = map[string]bool{}
		}
		m.sent[producer][key], m.silence[producer] = true, 0
	}
	return false
}

func (m *model) tick(keep uint64) {
	for producer := range m.sent {
		if m.silence[producer]++; m.silence[producer] > keep || m.closed[producer] && m.silence[producer] > closedProducerTicks {
			delete(m.sent, producer)
			delete(m.closed, producer)
		}
	}
}

func (m *model) send(s *Send, content string) {
	stored := modelMessage{content: content, priority: int(s.Priority), group: s.Group, endsGroup: s.EndsGroup, deadline: s.Deadline}
	for _, route := range s.Routes {
		if m.isResend(s, route.Destination) {
			continue
		}
		m.store(stored, route.Targets)
		if route.Retain {
			m.retained[route.Destination.Name] = stored
		}
	}
}

func (m *model) store(stored modelMessage, targets []Target) (taken bool) {
	seen := map[QueueID]bool{}
	for _, target := range targets {
		if _, ok := m.declared[target.Queue]; ok && !seen[target.Queue] {
			stored.marked, seen[target.Queue], taken = target.Marked, true, true
			m.queues[target.Queue] = append(m.queues[target.Queue], stored)
		}
	}
	return taken
}

func (m *model) change(queue QueueID, id MessageID, edit func(*modelMessage)) {
	for i := range m.queues[queue] {
		if m.queues[queue][i].id == id {
			edit(&m.queues[queue][i])
		}
	}
}

func (m *model) remove(queue QueueID, id MessageID) {
	if messages, ok := m.queues[queue]; ok {
		m.queues[queue] = slices.DeleteFunc(messages, func(x modelMessage) bool { return x.id == id })
	}
}

func (m *model) move(move *Move) {
	i := slices.IndexFunc(m.queues[move.Queue], func(x modelMessage) bool { return x.id == move.ID })
	if i < 0 {
		return
	}
	old := m.queues[move.Queue][i]
	moved := modelMessage{
		content: old.content, priority: old.priority, group: old.group, endsGroup: old.endsGroup,
		fired: old.fired || m.declared[move.Queue].Role == Schedule, deadline: move.Deadline, death: move.Death,
	}
	switch taken := m.store(moved, move.Targets); {
	case !taken && len(move.Targets) > 0:
	case move.Again != 0:
		m.change(move.Queue, move.ID, func(x *modelMessage) { x.deadline, x.repeats = move.Again, x.repeats+1 })
	default:
		m.remove(move.Queue, move.ID)
	}
}

// inDeliveryOrder returns pointers to a queue's messages.
func (m *model) inDeliveryOrder(queue QueueID) (ordered []*modelMessage) {
	for i := range m.queues[queue] {
		ordered = append(ordered, &m.queues[queue][i])
	}
	slices.SortStableFunc(ordered, func(a, b *modelMessage) int { return b.priority - a.priority })
	return ordered
}
