package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// One holder of the lock records at most trimTurn removals, and the next follow after trimPause.
const (
	trimTurn  = 2048
	trimPause = 20 * time.Millisecond
)

// recent is the queue in which a topic keeps its last messages for retroactive consumers. Only trim removes from it.
type recent struct {
	queue *dispatch.Queue
	// kept is what it holds besides the messages up to trimmed, whose removal is under way.
	kept    dispatch.Load
	trimmed [message.MaxPriority + 1]fsm.MessageID
	alarm   commit.Alarm
}

// AppendRecent appends the queue for a topic's recent messages, if its policy keeps any.
func (c *Catalog) AppendRecent(queues []*dispatch.Queue, topic message.Destination) []*dispatch.Queue {
	if !c.settings.MayRecover(topic) {
		return queues
	}
	if r := c.recents[topic]; r != nil {
		return append(queues, r.queue)
	}
	if !c.settings.For(topic).Recovers() {
		return queues
	}
	if err := cmp.Or(c.CheckRoom(), c.term.NeedRules(2)); err != nil {
		if !c.warnedOfRecent {
			c.warnedOfRecent = true
			c.term.Logger.Warn("a topic keeps nothing for retroactive consumers", "topic", topic.Name, "error", err)
		}
		return queues
	}
	return append(queues, c.declare(fsm.Declaration{Role: fsm.Recent, Destination: topic.Clone()}))
}

// Recents returns the queues with the recent messages of the topics that the filters match.
func (c *Catalog) Recents(filters []fsm.Filter) (queues []*dispatch.Queue) {
	add := func(r *recent) {
		if r != nil {
			c.trim(r)
			queues = append(queues, r.queue)
		}
	}
	for _, f := range filters {
		pattern := routing.Topic(f.Pattern)
		if !pattern.IsPattern() {
			add(c.recents[pattern])
			continue
		}
		for topic, r := range c.recents {
			if routing.Matches(pattern, topic) {
				add(r)
			}
		}
	}
	slices.SortFunc(queues, func(x, y *dispatch.Queue) int { return cmp.Compare(x.ID, y.ID) })
	return slices.Compact(queues)
}

func (c *Catalog) addRecent(q *dispatch.Queue) {
	r := &recent{queue: q, kept: dispatch.Load{Messages: int64(q.Messages().Len()), Bytes: q.Messages().Bytes()}}
	c.recents[q.Destination] = r
	c.term.Schedule(&r.alarm, emptyScheduleLife, func() { c.trim(r) })
}

func (c *Catalog) removeRecent(q *dispatch.Queue) {
	c.term.Cancel(&c.recents[q.Destination].alarm)
	delete(c.recents, q.Destination)
}

func (c *Catalog) recentStored(q *dispatch.Queue, id fsm.MessageID) {
	r := c.recents[q.Destination]
	if ref, ok := q.Messages().Find(id); ok {
		r.kept.Messages++
		r.kept.Bytes += c.term.State.Size(&ref)
		c.trim(r)
	}
}

// trim removes the oldest messages until the rest are within the policy's bounds, and drops a queue that stays empty.
func (c *Catalog) trim(r *recent) {
	q, p, next := r.queue, r.queue.Policy, emptyScheduleLife
	for turn := 0; r.kept.Messages > 0; turn++ {
		oldest := r.oldest()
		end := oldest.ID.Time() + p.RecoverTime.Value.Milliseconds()
		stays := p.Recovers() && (p.RecoverMessages.Value == 0 || r.kept.Messages <= int64(p.RecoverMessages.Value)) &&
			(p.RecoverBytes.Value == 0 || r.kept.Bytes <= p.RecoverBytes.Value) && (p.RecoverTime.Value == 0 || end > c.term.Now())
		if stays && p.RecoverTime.Value == 0 {
			return
		} else if stays {
			next = max(c.term.Until(end), emptyScheduleLife)
			break
		} else if turn == trimTurn {
			next = trimPause
			break
		}
		c.term.Record(0).Remove(q.ID, oldest.ID)
		q.Hold(oldest.ID)
		r.trimmed[oldest.ID.Priority()] = oldest.ID
		r.kept.Messages--
		r.kept.Bytes -= c.term.State.Size(&oldest)
	}
	if !r.alarm.IsSet() {
		c.term.Schedule(&r.alarm, next, func() {
			if r.kept.Messages == 0 && q.Inflow.Total(c.term.Committed()).Messages == 0 {
				c.Drop(q)
			} else {
				c.trim(r)
			}
		})
	}
}

func (r *recent) oldest() (oldest fsm.Ref) {
	for priority, after := range r.trimmed {
		if ref, ok := r.queue.Messages().Next(priority, after); ok && (oldest.ID == 0 || ref.ID < oldest.ID) {
			oldest = ref
		}
	}
	return oldest
}
