package sqlstore

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// messageRow is a row of the messages table.
type messageRow struct {
	key
	producer             string
	sequence, expiration int64
	priority             uint8
	xid                  string
	data                 []byte
}

func (r *messageRow) appendValues(values []any) []any {
	xid := sql.NullString{String: r.xid, Valid: r.xid != ""}
	return append(values, r.id, r.container, r.producer, r.sequence, r.expiration, int64(r.priority), xid, r.data)
}

// idProperty keeps the id of a message that came by another protocol than OpenWire. In the row its id
// is its producer and sequence, because ActiveMQ lets a STOMP client acknowledge no other.
const idProperty = "ferryMessageId"

// newRow marshals a message as ActiveMQ would store it, or says why it cannot be. It changes m.
func newRow(id int64, m *message.Message, deliveries, maxSize int) (r messageRow, err error) {
	if m.NativeBody && m.Origin != message.OpenWire {
		if m.Body, err = convert.Body(m, maxSize); err != nil {
			return r, err
		}
		m.NativeBody = false
	}
	wireID := codec.WireID(m)
	if m.Origin != message.OpenWire && (m.Origin != message.AMQP || m.ID == "") {
		m.Properties.Set(idProperty, message.String(m.MessageID()))
		m.Origin, m.Native, m.ID, m.Producer, m.Sequence = message.OpenWire, nil, "", wireID.Producer.String(), uint64(wireID.Sequence)
	}
	r = messageRow{key: key{id, m.Destination.String()}, producer: wireID.Producer.String(), sequence: wireID.Sequence, expiration: m.Expiration}
	if m.Destination.Kind == message.Queue {
		r.priority = m.Priority // A topic's rows have that of its subscriptions' one row.
	}
	if !fits(r.container) || !fits(r.producer) {
		return r, fmt.Errorf("its destination or producer id is not text of up to %d characters", maxText)
	}
	const headers = 512
	if r.data, err = codec.AppendStored(make([]byte, 0, len(m.Body)+headers), m, id, deliveries); err == nil && len(r.data) > maxSize {
		err = fmt.Errorf("its %d bytes are over the database's limit of %d", len(r.data), maxSize)
	}
	return r, err
}

// madeProducer starts the producer ids that ferry makes up for the messages of other protocols than OpenWire.
var madeProducer = message.BrokerProducer[:strings.LastIndexByte(message.BrokerProducer, ':')+1]

// decodeRow is the reverse of newRow. m points into data.
func decodeRow(data []byte, m *message.Message) (deliveries int, err error) {
	if deliveries, err = codec.DecodeStored(data, m); err != nil || !strings.HasPrefix(m.Producer, madeProducer) || len(m.Native) > 0 {
		return deliveries, err
	}
	m.ID = m.MessageID()
	if id, ok := m.Properties.Get(idProperty); ok {
		m.ID = id.String()
		m.Properties.Delete(idProperty)
	}
	// Selectors read the text properties of STOMP and MQTT as numbers too, and must go on doing so.
	origin := message.STOMP
	if slices.ContainsFunc(m.Properties, func(p message.Property) bool { return p.Value.Kind() != message.StringKind }) {
		origin = message.Neutral
	}
	m.Body, err = convert.Body(m, math.MaxInt32)
	m.Origin, m.NativeBody, m.Producer, m.Sequence = origin, false, "", 0
	return deliveries, err
}

// statementBytes is the size of the messages at which a statement is sent.
const statementBytes = 1 << 20

// edits gathers changes to the messages table into few statements.
type edits struct {
	t       *transaction
	tally   *tally // of the table, with these changes
	inserts []any
	size    int
	deletes []int64
	// These count rows.
	inserted, deleted uint64
}

const messageWidth = 8

func (e *edits) insert(r *messageRow) error {
	if e.size+len(r.data) > statementBytes || len(e.inserts) == maxTuples*messageWidth {
		if err := e.flush(); err != nil {
			return err
		}
	}
	e.tally.add(r.checksum())
	e.inserts, e.size = r.appendValues(e.inserts), e.size+len(r.data)
	return nil
}

func (e *edits) delete(id int64) error {
	if e.deletes = append(e.deletes, id); len(e.deletes) < maxTuples {
		return nil
	}
	return e.flush()
}

// flush deletes first, so that a row can be replaced.
func (e *edits) flush() error {
	if len(e.deletes) > 0 {
		where := "WHERE ID IN " + idList(e.deletes)
		if _, err := e.t.eachMessageSum(where, func(_ int64, sum uint64) { e.tally.remove(sum) }); err != nil {
			return err
		}
		rows, err := e.t.exec("DELETE FROM " + e.t.messages + " " + where)
		if err != nil {
			return err
		}
		e.deleted, e.deletes = e.deleted+uint64(rows), e.deletes[:0]
	}
	err := e.t.execTuples("INSERT INTO "+e.t.messages+" ("+messageColumns+") VALUES %s", messageWidth, e.inserts)
	e.inserted += uint64(len(e.inserts) / messageWidth)
	clear(e.inserts)
	e.inserts, e.size = e.inserts[:0], 0
	return err
}

// pageLength returns how many of the items to read from the journal at once. A large one is read alone.
func pageLength(items []fsm.Item) int {
	size := 0
	for i := range items {
		if len(items[i].Parts) > 0 {
			return max(i, 1)
		}
		if size += int(items[i].Blob.Size); size > statementBytes {
			return i + 1
		}
	}
	return len(items)
}
