package stomp

import (
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// maxNameLength bounds the ids of transactions and subscriptions, which a connection keeps in memory.
const maxNameLength = 4096

// transaction is an open transaction. Its methods take nil for none.
type transaction struct {
	tx *broker.Tx
	// held says that one of its sends was held, so its end must wait its turn.
	held bool
}

func (t *transaction) inBroker() *broker.Tx {
	if t == nil {
		return nil
	}
	return t.tx
}

// fail keeps the transaction from committing without a step that was refused.
func (t *transaction) fail(err error) {
	if t != nil {
		t.tx.Fail(err)
	}
}

// transaction returns the open transaction that f names, or nil if it names none.
func (c *connection) transaction(f *frame) (*transaction, error) {
	name, ok := f.lookup("transaction")
	if !ok {
		return nil, nil
	}
	tx := c.transactions[name]
	if tx == nil {
		return nil, refuse("no transaction %.100q is open", name)
	}
	return tx, nil
}

func (c *connection) begin(f *frame) error {
	name, err := f.require("transaction")
	switch {
	case err != nil:
		return err
	case len(name) > maxNameLength:
		return refuse("the transaction's name is over the limit of %d bytes", maxNameLength)
	case c.transactions[name] != nil:
		return refuse("the transaction %.100q is already open", name)
	}
	tx, err := c.session.Begin()
	if err != nil {
		return err
	}
	if c.transactions == nil {
		c.transactions = map[string]*transaction{}
	}
	c.transactions[strings.Clone(name)] = &transaction{tx: tx}
	return nil
}

// abort lets no later frame overtake it, since the client may at once acknowledge the same messages again.
func (c *connection) abort(f *frame) error {
	if t, _ := c.transaction(f); t != nil && t.held {
		if err := c.held.Wait(); err != nil {
			return err
		}
		t.held = false
	}
	return c.finish(f, rollBack)
}

func rollBack(tx *broker.Tx) error {
	tx.Rollback()
	return nil
}

// finish ends the transaction that f names, and answers f.
func (c *connection) finish(f *frame, end func(*broker.Tx) error) error {
	name, err := f.require("transaction")
	if err != nil {
		return c.answer(f, err)
	}
	t, err := c.transaction(f)
	if err != nil {
		return c.answer(f, err)
	}
	delete(c.transactions, name)
	if !t.held {
		return c.answer(f, end(t.tx))
	}
	c.hold(requestOf(f), 0, func() error { return end(t.tx) })
	return nil
}
