package operate

import (
	"maps"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/listing"
	"github.com/ferrymq/ferry/broker/report"
)

var consumerColumns = listing.Columns[*census.Consumer]{
	"connection":     {},
	"state":          figure(func(c *census.Consumer) int64 { return gravity(c.Health, int64(c.Unacknowledged)) }),
	"unacknowledged": figure(func(c *census.Consumer) int { return c.Unacknowledged }),
	"silent":         figure(func(c *census.Consumer) float64 { return float64(min(c.HoldsSince, 1)<<50 - c.HoldsSince) }),
	"prefetch":       figure(func(c *census.Consumer) int { return c.Prefetch }),
	"delivered":      figure(func(c *census.Consumer) uint64 { return c.Delivered }),
	"address":        text(func(c *census.Consumer) string { return c.Address }),
	"user":           text(func(c *census.Consumer) string { return c.User }),
	"client-id":      text(func(c *census.Consumer) string { return c.ClientID }),
	"protocol":       text(func(c *census.Consumer) string { return c.Protocol }),
}

func (o *Operator) keepsConsumer(f *filter, c *census.Consumer) bool {
	name, visible := o.sourcesSeen(c, &f.within)
	search := c.Search
	if name != c.Destination { // A search must not tell what the row leaves out.
		search = strings.Replace(search, strings.ToLower(c.Destination), strings.ToLower(name), 1)
	}
	return visible && f.keeps(c.Health, search, c.Destination, c.Sources)
}

// ListConsumers returns a page of consumers.
func (o *Operator) ListConsumers(ask report.Listing) (page report.Page[report.Consumer], err error) {
	f, err := parseFilter(&ask)
	if err != nil {
		return page, err
	}
	keeps := func(c *census.Consumer) bool { return o.keepsConsumer(&f, c) }
	nameOf := func(c *census.Consumer) string { name, _ := o.sourcesSeen(c, &f.within); return name }
	if o.session.User.MayWatch() {
		keeps = func(c *census.Consumer) bool { return f.keeps(c.Health, c.Search, c.Destination, c.Sources) }
		nameOf = func(c *census.Consumer) string { return c.Destination }
	}
	columns := maps.Clone(consumerColumns)
	columns[""], columns["destination"] = text(nameOf), text(nameOf)
	o.Census.Read(func(v *census.View) {
		if columns[strings.TrimPrefix(ask.Sort, "-")].Figure != nil || f.byHealth {
			o.Census.RecountAll()
		}
		var picked report.Page[*census.Consumer]
		picked, err = listing.Pick(v.Consumers.Rows(), keeps, columns, ask)
		o.Census.Recount(picked.Items)
		page = listing.Describe(picked, func(c *census.Consumer) report.Consumer {
			described := v.DescribeConsumer(c)
			described.Destination = nameOf(c)
			return described
		})
	})
	return page, err
}

var connectionColumns = listing.Columns[*census.Connection]{
	"": {}, "connection": {},
	"address":        text(func(c *census.Connection) string { return c.Address }),
	"protocol":       text(func(c *census.Connection) string { return c.Protocol }),
	"user":           text(func(c *census.Connection) string { return c.User }),
	"client-id":      text(func(c *census.Connection) string { return c.ClientID }),
	"since":          figure(func(c *census.Connection) int64 { return c.Since.UnixMilli() }),
	"consumers":      figure(func(c *census.Connection) int { return c.Consumers }),
	"transactions":   figure(func(c *census.Connection) int { return c.Transactions }),
	"unacknowledged": figure(func(c *census.Connection) int { return c.Unacknowledged }),
}

// ListConnections returns a page of the user's own connections or, for one who may watch the cluster, of all.
func (o *Operator) ListConnections(ask report.Listing) (page report.Page[report.Connection], err error) {
	search, seesAll := strings.ToLower(strings.TrimSpace(ask.Search)), o.session.User.MayWatch()
	o.Census.Read(func(*census.View) {
		if connectionColumns[strings.TrimPrefix(ask.Sort, "-")].Figure != nil {
			o.Census.RecountAll()
		}
		var picked report.Page[*census.Connection]
		picked, err = listing.Pick(o.Census.Connections(), func(c *census.Connection) bool {
			return strings.Contains(c.Search, search) && (seesAll || o.watches(c.User))
		}, connectionColumns, ask)
		o.Census.RecountConnections(picked.Items)
		page = listing.Describe(picked, func(c *census.Connection) report.Connection { return c.Connection })
	})
	return page, err
}

var branchColumns = listing.Columns[*census.Branch]{
	"": {}, "xid": {},
	"age":              figure(func(b *census.Branch) int64 { return -b.Since.UnixMilli() }),
	"user":             text(func(b *census.Branch) string { return b.User }),
	"sends":            figure(func(b *census.Branch) int { return b.Sends }),
	"acknowledgements": figure(func(b *census.Branch) int { return b.Acknowledgements }),
}

// ListBranches returns a page of the user's own prepared XA branches or, for one who may watch the cluster, of all.
func (o *Operator) ListBranches(ask report.Listing) (page report.Page[report.Branch], err error) {
	search := strings.ToLower(strings.TrimSpace(ask.Search))
	o.Census.Read(func(*census.View) {
		var picked report.Page[*census.Branch]
		picked, err = listing.Pick(o.Census.Branches(), func(b *census.Branch) bool {
			return strings.Contains(b.Search, search) && o.watches(b.User)
		}, branchColumns, ask)
		page = listing.Describe(picked, func(b *census.Branch) report.Branch { return b.Branch })
	})
	return page, err
}
