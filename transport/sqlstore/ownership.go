package sqlstore

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
)

// minOwnID is below the ID of every message that ferry stores, which starts with the time,
// and far above any that ActiveMQ counts up to from 1.
const minOwnID = 1 << 50

// A restored cluster remembers the fingerprint of the tables that it came from in this note.
const (
	noteSpace = "sql"
	noteKey   = "restored-from"
)

// fingerprint sums up the keys of the messages and the subscriptions' rows.
type fingerprint struct{ hash.Hash }

func newFingerprint() fingerprint { return fingerprint{sha256.New()} }

func (f fingerprint) addMessage(k key) { fmt.Fprintf(f, "%d %s\n", k.id, k.container) }

func (f fingerprint) addAck(r *ackRow) { fmt.Fprintf(f, "%#v\n", *r) }

func (f fingerprint) String() string { return hex.EncodeToString(f.Sum(nil)) }

// claim returns an error if the tables hold anything that is not the cluster's to replace. Rows that
// the cluster was restored from are its own too, as long as nothing has changed them: it adopts those.
func (t *transaction) claim(l lease, cluster, restoredFrom string, messages tally) (adopted bool, err error) {
	foreign, err := t.holdsForeignRows(l, cluster, messages)
	if err != nil || !foreign {
		return false, err
	}
	if restoredFrom != "" {
		if found, err := t.fingerprint(); err != nil || found == restoredFrom {
			return true, err
		}
	}
	return false, fmt.Errorf(`%s and %s hold someone else's messages or subscriptions, or someone else has changed them: move them in with "ferry restore --sql", or use other tables`, t.messages, t.acks)
}

func (t *transaction) holdsForeignRows(l lease, cluster string, messages tally) (bool, error) {
	// ActiveMQ's default locker leaves the lease as it finds it, so only the rows themselves can show its work.
	if l.cluster == cluster && l.tallied {
		subscriptions, err := t.tallySubscriptions()
		return messages.rows > 0 && messages != l.messages || subscriptions.rows > 0 && subscriptions != l.subscriptions, err
	}
	probes := []string{t.messages, fmt.Sprintf("%s WHERE PRIORITY < %d", t.acks, priorities)}
	if l.cluster == cluster { // by the first release
		probes = []string{
			fmt.Sprintf("%s WHERE ID > %d", t.messages, l.lastID),
			fmt.Sprintf("%s WHERE ID < %d", t.messages, int64(minOwnID)),
		}
	}
	for _, probe := range probes {
		if rows, err := t.query("SELECT 1 FROM "+probe+" LIMIT 1", nil, []any{new(int)}, nil); err != nil || rows > 0 {
			return true, err
		}
	}
	return false, nil
}

func (t *transaction) fingerprint() (string, error) {
	sum := newFingerprint()
	if err := t.eachAck(func(r *ackRow) error { sum.addAck(r); return nil }); err != nil {
		return "", err
	}
	for keys := newKeyReader(t); ; keys.drop() {
		k, ok, err := keys.peek()
		if err != nil || !ok {
			return sum.String(), err
		}
		sum.addMessage(k)
	}
}

func (t *transaction) lastID() (int64, error) {
	var id sql.NullInt64
	_, err := t.query("SELECT MAX(ID) FROM "+t.messages, nil, []any{&id}, nil)
	return max(id.Int64, 0), err
}

// key is what tells a message's row without reading the message.
type key struct {
	id        int64
	container string
}

// keyReader pages through the keys of the messages. Between its calls the transaction is free for other statements.
type keyReader struct {
	t     *transaction
	page  []key
	after int64
	done  bool
}

func newKeyReader(t *transaction) *keyReader { return &keyReader{t: t, after: math.MinInt64} }

func (r *keyReader) peek() (k key, ok bool, err error) {
	if len(r.page) == 0 && !r.done {
		statement := fmt.Sprintf("SELECT ID, CONTAINER FROM %s WHERE ID > ? ORDER BY ID LIMIT %d", r.t.messages, r.t.maxRows)
		rows, err := r.t.query(statement, []any{r.after}, []any{&k.id, &k.container}, func() error {
			r.page, r.after = append(r.page, k), k.id
			return nil
		})
		if err != nil {
			return k, false, err
		}
		r.done = rows < r.t.maxRows
	}
	if len(r.page) == 0 {
		return k, false, nil
	}
	return r.page[0], true, nil
}

func (r *keyReader) drop() { r.page = r.page[1:] }
