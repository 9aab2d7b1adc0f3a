package catalog

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// emptyScheduleLife is how long a schedule waits for another message before it is dropped.
const emptyScheduleLife = time.Second

// schedule is the queue that holds the messages for a destination until they are due.
type schedule struct {
	queue  *dispatch.Queue
	retire commit.Alarm
}

// Schedule returns the schedule of a destination, or nil.
func (c *Catalog) Schedule(d message.Destination) *dispatch.Queue {
	if s := c.schedules[d]; s != nil {
		return s.queue
	}
	return nil
}

// OpenSchedule is Schedule, and creates one if need be.
func (c *Catalog) OpenSchedule(d message.Destination) (*dispatch.Queue, error) {
	if q := c.Schedule(d); q != nil {
		return q, nil
	}
	if err := c.CheckRoom(); err != nil {
		return nil, err
	}
	return c.EnsureSchedule(d), nil
}

// EnsureSchedule is OpenSchedule where the broker itself has a message to keep, which no limit may stop.
func (c *Catalog) EnsureSchedule(d message.Destination) *dispatch.Queue {
	if q := c.Schedule(d); q != nil {
		return q
	}
	return c.declare(fsm.Declaration{Role: fsm.Schedule, Destination: d.Clone()})
}

func (c *Catalog) addSchedule(q *dispatch.Queue) {
	s := &schedule{queue: q}
	c.schedules[q.Destination] = s
	c.retireLater(s)
}

func (c *Catalog) removeSchedule(q *dispatch.Queue) {
	c.term.Cancel(&c.schedules[q.Destination].retire)
	delete(c.schedules, q.Destination)
}

// retireLater drops a schedule that stays empty. Otherwise each topic or temporary
// queue that ever had a scheduled message would count as a destination for good.
func (c *Catalog) retireLater(s *schedule) {
	q := s.queue
	if q.Dropped() || q.Messages().Len() > 0 {
		return
	}
	c.term.Schedule(&s.retire, emptyScheduleLife, func() {
		if q.Messages().Len() == 0 && q.Inflow.Total(c.term.Committed()).Messages == 0 {
			c.Drop(q)
		}
		c.retireLater(s)
	})
}
