package stomp

import (
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// maxNameLength bounds the ids of transactions and subscriptions, which a connection keeps in memory.
const maxNameLength = 4096

// transaction returns the open transaction that f names, or nil if it names none.
func (c *connection) transaction(f *frame) (*broker.Tx, error) {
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
		c.transactions = map[string]*broker.Tx{}
	}
	c.transactions[strings.Clone(name)] = tx
	return nil
}

func (c *connection) commit(f *frame) error {
	tx, err := c.finish(f, true)
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (c *connection) abort(f *frame) error {
	tx, err := c.finish(f, false)
	if err == nil {
		tx.Rollback()
	}
	return err
}

// finish forgets the transaction that f names, and returns it.
func (c *connection) finish(f *frame, committed bool) (*broker.Tx, error) {
	name, err := f.require("transaction")
	if err != nil {
		return nil, err
	}
	tx, err := c.transaction(f)
	if err != nil {
		return nil, err
	}
	delete(c.transactions, name)
	if c.version < v12 {
		for _, sub := range c.subscriptions.byNumber {
			sub.unsettled.finish(tx, committed)
		}
	}
	return tx, nil
}
