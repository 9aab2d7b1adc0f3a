package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ferrymq/ferry/broker/report"
)

// stamp is what ferry writes as the lease's BROKER_NAME: whose the tables are, and which checkpoint they hold.
type stamp struct {
	cluster     string
	term, index uint64
	// lastID is the highest ID among the rows. ActiveMQ would number its own from there.
	lastID  int64
	omitted report.Omitted
	// The first release wrote no tallies.
	tallied                 bool
	messages, subscriptions tally
}

// The first release reads a stamp up to the end of stampFormat, and ignores the rest.
const (
	stampFormat = "ferry cluster=%s term=%d index=%d last=%d omitted=%d,%d,%d,%d,%d"
	tallyFormat = " tally=%d,%x,%d,%x nonpersistent=%d"
)

func (s stamp) String() string {
	o := s.omitted
	text := fmt.Sprintf(stampFormat, s.cluster, s.term, s.index, s.lastID, o.Scheduled, o.Retained, o.Subscriptions, o.Messages, o.Acknowledgements)
	if s.tallied {
		text += fmt.Sprintf(tallyFormat, s.messages.rows, s.messages.sum, s.subscriptions.rows, s.subscriptions.sum, o.NonPersistent)
	}
	return text
}

// parseStamp returns the zero stamp for a name that ferry did not write.
func parseStamp(name string) (s stamp) {
	o := &s.omitted
	_, err := fmt.Sscanf(name, stampFormat, &s.cluster, &s.term, &s.index, &s.lastID, &o.Scheduled, &o.Retained, &o.Subscriptions, &o.Messages, &o.Acknowledgements)
	if err != nil {
		return stamp{}
	}
	if start := strings.Index(name, " tally="); start >= 0 {
		_, err = fmt.Sscanf(name[start:], tallyFormat, &s.messages.rows, &s.messages.sum, &s.subscriptions.rows, &s.subscriptions.sum, &o.NonPersistent)
		s.tallied = err == nil
	}
	return s
}

// lease is the lock table's row, as ActiveMQ's lease locker uses it.
type lease struct {
	stamp
	holder string
	left   time.Duration // not positive once it has run out
}

func (l lease) describeHolder() string {
	if l.cluster != "" {
		return fmt.Sprintf("the ferry cluster %.64q", l.cluster)
	}
	return fmt.Sprintf("the broker %.100q", l.holder)
}

func (t *transaction) readLease(suffix string) (l lease, found bool, err error) {
	var holder sql.NullString
	var left int64
	statement := "SELECT BROKER_NAME, COALESCE(TIME, 0) - " + t.now() + " FROM " + t.lock + " WHERE ID = 1" + suffix
	rows, err := t.query(statement, nil, []any{&holder, &left}, nil)
	const longest = 1 << 40 // keeps the duration from overflowing
	return lease{parseStamp(holder.String), holder.String, time.Duration(min(max(left, 0), longest)) * time.Millisecond}, rows > 0, err
}

// takeLease locks the lease until the transaction ends, if this leader may have it, and returns it as it was.
func (t *transaction) takeLease(cluster string, term uint64) (lease, error) {
	l, found, err := t.readLease(" FOR UPDATE")
	if err == nil && !found {
		_, err = t.exec("INSERT INTO " + t.lock + " (ID) VALUES (1)")
	}
	if err != nil {
		return l, fmt.Errorf("cannot lock the lease in %s: %w", t.lock, err)
	}
	return l, l.admits(cluster, term)
}

func (l lease) admits(cluster string, term uint64) error {
	switch {
	case l.cluster == cluster && l.term > term:
		return fmt.Errorf("the lease belongs to a later leader, of term %d", l.term)
	case l.cluster != cluster && l.left > 0:
		return fmt.Errorf("the lease on the tables is held by %s", l.describeHolder())
	default:
		return nil
	}
}

func (t *transaction) renewLease(s stamp, period time.Duration) error {
	_, err := t.exec(fmt.Sprintf("UPDATE %s SET BROKER_NAME = ?, TIME = %s + %d WHERE ID = 1", t.lock, t.now(), period.Milliseconds()), s.String())
	return err
}

// isLeaseLocked finds ActiveMQ's default locker, which writes nothing that others can see and only keeps the row locked.
func (d *database) isLeaseLocked(ctx context.Context) bool {
	const postgresCode, mysqlCode, mariaDBCode = "55P03", 3572, 1205
	err := d.transact(ctx, nil, func(t *transaction) error {
		_, _, err := t.readLease(" FOR UPDATE NOWAIT")
		return err
	})
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == postgresCode
	}
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (e.Number == mysqlCode || e.Number == mariaDBCode)
}
