package consume

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

var errNoTopics = refusal.IllegalState.Errorf("the consumer has no topic subscription")

// SetFilters changes the topics of a live or durable subscription. What is waiting for it stays.
func (c *Consumer) SetFilters(filters []fsm.Filter) error {
	c.hub.Changed.Note(c)
	defer c.changed()
	switch q := c.durable; {
	case c.live != nil && q == nil:
		c.live.SetFilters(filters)
	case q == nil || q.Dropped():
		return errNoTopics
	case !slices.Equal(q.Filters, filters):
		d := q.Declaration
		d.Filters = filters
		c.hub.Catalog.Redeclare(q, d)
		fallthrough
	default:
		c.Receiver.Caller.Cover(q.DeclaredAt)
	}
	c.retained.forgetUnwanted(filters)
	c.subscribed(filters)
	return nil
}

// ChangeFilters is SetFilters for only some of them.
func (c *Consumer) ChangeFilters(put []fsm.Filter, drop []string) (err error) {
	c.hub.Changed.Note(c)
	defer c.changed()
	switch q := c.durable; {
	case c.live != nil && q == nil:
		err = c.live.ChangeFilters(put, drop)
	case q == nil || q.Dropped():
		return errNoTopics
	default:
		err = c.hub.Catalog.ChangeFilters(q, put, drop)
		c.Receiver.Caller.Cover(q.DeclaredAt)
	}
	if len(drop) > 0 {
		c.retained.forgetUnwanted(c.filters())
	}
	c.subscribed(put)
	return err
}

func (c *Consumer) filters() []fsm.Filter {
	switch {
	case c.durable != nil:
		return c.durable.Filters
	case c.live != nil:
		return c.live.Filters()
	default:
		return nil
	}
}
