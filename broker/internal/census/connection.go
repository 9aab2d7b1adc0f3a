package census

import (
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
)

// Connection is the row of a client's connection. Its figures are those of the last RecountAll or RecountConnections.
type Connection struct {
	Search string // its texts, in lower case
	report.Connection

	session *session.Session
}

// Key makes a Connection a listing.Row.
func (c *Connection) Key() string { return c.ID }

// Connections returns the open connections in the order of their keys. It is called while Read runs.
func (c *Census) Connections() []*Connection { return c.view.connections.Rows() }

// readSession takes in a session that has opened or closed.
func (c *Census) readSession(s *session.Session) {
	table := &c.view.connections
	switch row := table.Get(s.ID); {
	case row != nil && s.Closed():
		table.Remove(row)
	case row == nil && !s.Closed():
		row = &Connection{session: s, Connection: report.Connection{ID: s.ID, Client: ClientOf(s.Caller), Since: s.Since.UTC()}}
		row.Search = strings.ToLower(strings.Join([]string{row.ID, row.Address, row.User, row.ClientID, row.Protocol}, "\n"))
		table.Add(row)
	}
}

// RecountConnections reads the figures of some connections and their consumers again.
// It is called while Read runs, without the broker's lock.
func (c *Census) RecountConnections(rows []*Connection) {
	v := &c.view
	InTurns(c.Term, rows, func(row *Connection) {
		s := row.session
		var held map[*consume.Consumer]int
		if row.Consumers, row.Transactions, row.Unacknowledged = s.Receiver.ConsumerCount(), s.Transactions.Count(), 0; row.Transactions > 0 {
			held = map[*consume.Consumer]int{}
			s.Transactions.CountHeld(held)
		}
		for consumer := range s.Receiver.Consumers() {
			if known := v.byConsumer[consumer]; known != nil {
				known.recount(v.Now, held)
				row.Unacknowledged += known.Unacknowledged
			}
		}
	})
}

// recountShare is how many times as long as a RecountAll took its figures stay good enough to order a list by.
const recountShare = 20

// RecountAll is RecountConnections for all, unless that was done a moment ago. A page's own figures are read after it is picked.
func (c *Census) RecountAll() {
	if start := time.Now(); start.After(c.view.recountAfter) {
		c.RecountConnections(c.Connections())
		c.view.recountAfter = time.Now().Add(min(recountShare*time.Since(start), time.Second/2))
	}
}
