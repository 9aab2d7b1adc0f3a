package sqlstore

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
)

// tally is the count and the checksum of some rows. Rows can be added and taken away in any order.
type tally struct{ rows, sum uint64 }

func checksum(parts ...any) uint64 {
	var buffer [256]byte
	sum := sha256.Sum256(fmt.Appendln(buffer[:0], parts...))
	return binary.LittleEndian.Uint64(sum[:])
}

func (t *tally) add(row uint64)    { t.rows, t.sum = t.rows+1, t.sum+row }
func (t *tally) remove(row uint64) { t.rows, t.sum = t.rows-1, t.sum-row }

// checksum covers more than the ID, since ActiveMQ gives a new message the ID of one that it has delivered.
func (r *messageRow) checksum() uint64 { return checksum(r.id, r.sequence, r.producer) }

// eachMessageSum visits the ID and the checksum of the messages that the clauses pick, and counts them.
func (t *transaction) eachMessageSum(clauses string, visit func(id int64, sum uint64)) (int, error) {
	var r messageRow
	statement := "SELECT ID, COALESCE(MSGID_SEQ, 0), COALESCE(MSGID_PROD, '') FROM " + t.messages + " " + clauses
	return t.query(statement, nil, []any{&r.id, &r.sequence, &r.producer}, func() error {
		visit(r.id, r.checksum())
		return nil
	})
}

func (t *transaction) tallyMessages() (all tally, err error) {
	for after, rows := int64(math.MinInt64+1), t.maxRows; rows == t.maxRows && err == nil; {
		rows, err = t.eachMessageSum(fmt.Sprintf("WHERE ID > %d ORDER BY ID LIMIT %d", after, t.maxRows), func(id int64, sum uint64) {
			after = id
			all.add(sum)
		})
	}
	return all, err
}

// tallySubscriptions counts each subscription once, however many rows it has.
func tallySubscriptions(rows map[ackKey]ackRow) (all tally) {
	seen := map[ackKey]bool{}
	for k, r := range rows {
		if k.container = ""; r.priority < priorities && !seen[k] {
			seen[k] = true
			all.add(checksum(len(k.client), k.client, k.name))
		}
	}
	return all
}

func (t *transaction) tallySubscriptions() (tally, error) {
	rows := map[ackKey]ackRow{}
	err := t.eachAck(func(r *ackRow) error {
		if r.priority < priorities {
			rows[r.ackKey] = *r
		}
		return nil
	})
	return tallySubscriptions(rows), err
}
