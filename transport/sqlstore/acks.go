package sqlstore

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// A row of the acks table is one of three things, told apart by its PRIORITY.
const (
	// Below priorities it says how far a subscription has got on one topic. ActiveMQ keeps either a row for each
	// priority or one for all, and fails on the first kind unless it is set up for it. So ferry keeps one for all.
	priorities = message.MaxPriority + 1
	// queuePriority is ActiveMQ's record of a destination, which keeps an empty queue in being.
	queuePriority = 11
	// refinementPriority is ferry's own, and unseen by ActiveMQ. It says that a subscription
	// has got further in one priority. Its CLIENT_ID is ferry:PRIORITY:CLIENT.
	refinementPriority = 12
	refinementPrefix   = "ferry:"

	topicPrefix   = "topic://"
	noLocalOption = "?consumer.noLocal=true"
)

type ackKey struct{ container, client, name string }

type ackRow struct {
	ackKey
	priority              int64
	destination, selector string
	lastAcked             int64
	xid                   string
}

func (k ackKey) refinement(priority int) ackKey {
	k.client = refinementPrefix + strconv.Itoa(priority) + ":" + k.client
	return k
}

// eachAck reads the acks table in the order of its key.
func (t *transaction) eachAck(visit func(*ackRow) error) error {
	const order = "CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY"
	var r ackRow
	columns := []any{&r.container, &r.client, &r.name, &r.priority, &r.destination, &r.selector, &r.lastAcked, &r.xid}
	selection := "SELECT " + order + ", COALESCE(SUB_DEST, CONTAINER), COALESCE(SELECTOR, ''), COALESCE(LAST_ACKED_ID, -1), COALESCE(XID, '') FROM " + t.acks
	for where, args := "", []any(nil); ; {
		rows, err := t.query(fmt.Sprintf("%s %s ORDER BY %s LIMIT %d", selection, where, order, t.maxRows), args, columns, func() error { return visit(&r) })
		if err != nil || rows < t.maxRows {
			return err
		}
		where, args = "WHERE ("+order+") > (?, ?, ?, ?)", []any{r.container, r.client, r.name, r.priority}
		if !t.postgres { // It would scan from the start for that.
			where = "WHERE CONTAINER > ? OR CONTAINER = ? AND (CLIENT_ID > ? OR CLIENT_ID = ? AND (SUB_NAME > ? OR SUB_NAME = ? AND PRIORITY > ?))"
			args = []any{r.container, r.container, r.client, r.client, r.name, r.name, r.priority}
		}
	}
}

// writeAcks turns the rows that the table has into those that it should have.
func (t *transaction) writeAcks(have, want map[ackKey]ackRow) error {
	var stale, fresh []any
	for k, r := range have {
		if want[k] != r {
			stale = append(stale, k.container, k.client, k.name)
		}
	}
	for k, r := range want {
		if have[k] != r {
			selector := sql.NullString{String: r.selector, Valid: r.selector != ""}
			fresh = append(fresh, k.container, k.client, k.name, r.priority, r.destination, selector, r.lastAcked)
		}
	}
	if err := t.execTuples("DELETE FROM "+t.acks+" WHERE (CONTAINER, CLIENT_ID, SUB_NAME) IN (%s)", 3, stale); err != nil {
		return err
	}
	return t.execTuples("INSERT INTO "+t.acks+" ("+ackColumns+") VALUES %s", 7, fresh)
}

// subscribedTo returns the SUB_DEST of a subscription.
func subscribedTo(filters []fsm.Filter) string {
	names := make([]string, len(filters))
	for i, f := range filters {
		names[i] = topicPrefix + f.Pattern
	}
	if filters[0].NoLocal {
		names[len(names)-1] += noLocalOption
	}
	return strings.Join(names, ",")
}

// filtersOf is the reverse of subscribedTo. It also reads what ActiveMQ writes.
func filtersOf(subscribedTo string) (filters []fsm.Filter) {
	names, noLocal := strings.CutSuffix(subscribedTo, noLocalOption)
	for _, d := range topicNamed(names).Parts() {
		filters = append(filters, fsm.Filter{Pattern: d.Name, NoLocal: noLocal})
	}
	return filters
}

func topicNamed(container string) message.Destination {
	return message.Destination{Kind: message.Topic, Name: strings.TrimPrefix(container, topicPrefix)}
}

// topicRows is what the table holds of one topic.
type topicRows struct {
	byPriority [priorities]int
	lastID     int64
}

// topics has the topics that have rows, by container.
type topics map[string]*topicRows

func (ts topics) add(k key) {
	if !strings.HasPrefix(k.container, topicPrefix) {
		return
	}
	if ts[k.container] == nil {
		ts[k.container] = new(topicRows)
	}
	rows := ts[k.container]
	rows.byPriority[fsm.MessageID(k.id).Priority()]++
	rows.lastID = max(rows.lastID, k.id)
}

func (ts topics) remove(k key) {
	if rows := ts[k.container]; rows != nil {
		if rows.byPriority[fsm.MessageID(k.id).Priority()]--; rows.byPriority == [priorities]int{} {
			delete(ts, k.container)
		}
	}
}

// ackRows returns what the acks table should hold, and counts the subscriptions that it cannot.
func (c *contents) ackRows(stored topics, prepared map[fsm.StageID]*branch) map[ackKey]ackRow {
	rows, keys, omitted := map[ackKey]ackRow{}, keySet{c.rules, map[ackKey]ackKey{}}, map[*fsm.Queue]bool{}
	for _, q := range c.queues {
		name := q.Destination.String()
		if k := (ackKey{name, name, name}); keys.take(k) { // Its messages need no such row.
			rows[k] = ackRow{ackKey: k, priority: queuePriority, destination: name}
		}
	}
	containers := slices.AppendSeq(slices.Collect(maps.Keys(c.byTopic)), maps.Keys(stored))
	for _, b := range prepared {
		containers = slices.AppendSeq(containers, maps.Keys(b.topics))
	}
	slices.Sort(containers)
	for _, container := range slices.Compact(containers) {
		for _, q := range c.subscribers(container) {
			if keys.take(ackKey{container, q.Owner, q.Name}) {
				addProgress(rows, q, container, stored[container])
			} else if !omitted[q] {
				omitted[q] = true
				c.omitted.Subscriptions++
				c.omitted.Messages += q.Len()
			}
		}
	}
	return rows
}

// addProgress adds a subscription's rows for one topic. Everything up to their LAST_ACKED_ID is settled.
func addProgress(rows map[ackKey]ackRow, q *fsm.Queue, container string, stored *topicRows) {
	if stored == nil {
		stored = new(topicRows)
	}
	var settled [priorities]int64
	for p := range settled {
		settled[p] = stored.lastID
		if first, ok := q.Next(p, 0); ok {
			settled[p] = min(settled[p], int64(first.ID)-1)
		}
	}
	k := ackKey{container, q.Owner, q.Name}
	all := ackRow{ackKey: k, destination: subscribedTo(q.Filters), selector: q.Selector, lastAcked: slices.Min(settled[:])}
	rows[k] = all
	for p, lastAcked := range settled {
		if refined := k.refinement(p); stored.byPriority[p] > 0 && lastAcked > all.lastAcked && fits(refined.client) {
			rows[refined] = ackRow{ackKey: refined, priority: refinementPriority, destination: all.destination, lastAcked: lastAcked}
		}
	}
}
