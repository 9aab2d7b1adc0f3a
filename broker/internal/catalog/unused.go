package catalog

import "github.com/ferrymq/ferry/broker/internal/dispatch"

// CheckUnused says why Delete would refuse a queue, if it would.
func (c *Catalog) CheckUnused(q *dispatch.Queue) error { return c.checkUnused(q) }
