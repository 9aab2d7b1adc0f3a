package amqp

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

var coordinatorCapabilities = []string{"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"}

// transaction may be used by any session of its connection, and lasts as long as the link that declared it.
type transaction struct {
	*broker.Tx
	coordinator *inbound
	retired     []retirement
}

// retirement is an outcome that takes effect if its transaction commits.
type retirement struct {
	run
	outcome codec.State
}

const transactionIDSize = 8

func errUnknownTransaction(id []byte) error {
	return refusal(unknownTransaction, "no open transaction has the id %x", id)
}

func (c *connection) findTransaction(id []byte) *transaction {
	if len(id) != transactionIDSize {
		return nil
	}
	return c.transactions[binary.BigEndian.Uint64(id)]
}

// coordinate acts on a message to the coordinator, and returns its outcome.
func (l *inbound) coordinate(payload []byte) (state codec.State, err error) {
	c := l.session.connection
	control, err := codec.DecodeControl(payload)
	switch {
	case err != nil:
		return state, malformed(err)
	case control.Distributed:
		return state, refusal(notImplemented, "distributed transactions are not supported over AMQP")
	case control.Discharge:
		return codec.State{Kind: codec.Accepted}, c.discharge(&control)
	}
	tx, err := c.client.Begin()
	if err != nil {
		return state, err
	}
	c.lastNumber++
	c.transactions[c.lastNumber] = &transaction{Tx: tx, coordinator: l}
	return codec.State{Kind: codec.Declared, Transaction: binary.BigEndian.AppendUint64(nil, c.lastNumber)}, nil
}

func (c *connection) discharge(control *codec.Control) (err error) {
	tx := c.findTransaction(control.Transaction)
	if tx == nil {
		return errUnknownTransaction(control.Transaction)
	}
	delete(c.transactions, binary.BigEndian.Uint64(control.Transaction))
	if control.Fail {
		tx.rollBack()
		return nil
	}
	if err = tx.Commit(); err == nil {
		tx.finish(true)
		return nil
	}
	tx.rollBack()
	if explain(err) == nil {
		return err
	}
	return refusal(transactionRollback, "%v", err)
}

func (c *connection) abandonTransactions(coordinator *inbound) {
	for number, tx := range c.transactions {
		if tx.coordinator == coordinator {
			delete(c.transactions, number)
			tx.rollBack()
		}
	}
}

func (tx *transaction) rollBack() {
	tx.Rollback()
	tx.finish(false)
}

// retire gives deliveries a provisional outcome. If the broker refuses it, the commit says why.
func (tx *transaction) retire(r run, outcome codec.State, settled bool) error {
	if err := r.Owner.settle(r.Tags, outcome, tx.Tx); err != nil {
		if explain(err) == nil {
			return err
		}
		tx.Fail(err)
	}
	outcome.Error, outcome.Transaction = nil, nil
	tx.retired = append(tx.retired, retirement{r, outcome})
	s := r.Owner.session
	if settled {
		s.remove(r)
		return nil
	}
	for offset := range r.length() {
		d := delivery{link: r.Owner, tag: r.Tags.First + broker.Tag(offset)}
		d.Settle(tx.Tx)
		s.unsettled[r.firstID+offset] = d
	}
	return nil
}

// finish deals with the retired deliveries. A commit settles those that the client has not. After
// a rollback those stay with the client, and the ones that it settled are delivered again.
func (tx *transaction) finish(committed bool) {
	for _, r := range tx.retired {
		s := r.Owner.session
		for offset := uint32(0); offset < r.length() && !r.Owner.detached; offset++ {
			id, tag := r.firstID+offset, r.Tags.First+broker.Tag(offset)
			d, open := s.unsettled[id]
			switch d.Finish(tx.Tx, committed); {
			case d.Done():
				delete(s.unsettled, id)
				s.confirmSettled(id, 1, r.outcome)
			case open:
				s.unsettled[id] = d
			case !committed:
				// This fails only if the consumer is closed, which has returned the message already.
				_ = r.Owner.settle(broker.One(tag), failedDelivery, nil)
			}
		}
	}
}
