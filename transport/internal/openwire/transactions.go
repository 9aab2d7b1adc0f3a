package openwire

import (
	"math"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// The votes of javax.transaction.xa.XAResource.
const (
	voteOK       = 0
	voteReadOnly = 3
)

// transaction finds the transaction that a command names.
func (c *connection) transaction(id *codec.TransactionID) (*broker.Tx, error) {
	if id.Kind == codec.TypeXATransactionID {
		return c.session.Branch(id.Branch())
	}
	if tx := c.transactions[id.Value]; tx != nil {
		return tx, nil
	}
	return nil, refuse(broker.RolledBack, "transaction %d is not open", id.Value)
}

func (c *connection) transact(info *codec.TransactionInfo) error {
	if info.ID.Kind == codec.TypeLocalTransactionID {
		return c.replier.answer(info.Header, c.stepLocal(info))
	}
	response := codec.Response{CorrelationID: info.CommandID}
	var reply codec.Object = &response
	var err error
	switch {
	case info.Step == codec.Recover:
		reply = &codec.DataArrayResponse{Response: response, Data: c.preparedBranches()}
	case info.ID.Kind == 0:
		err = refuse(broker.Invalid, "no transaction is named")
	case info.Step == codec.Prepare:
		vote := &codec.IntegerResponse{Response: response}
		vote.Result, err = c.prepare(info.ID.Branch())
		reply = vote
	default:
		err = c.stepBranch(info)
	}
	if !info.ResponseRequired || isFatal(err) {
		return c.replier.answer(info.Header, err)
	}
	if err != nil {
		reply = failureOf(info.Header, xaExceptionFor(err))
	}
	c.replier.confirm(reply)
	return nil
}

func (c *connection) stepLocal(info *codec.TransactionInfo) error {
	number := info.ID.Value
	tx, err := c.transaction(&info.ID)
	switch info.Step {
	case codec.Begin:
		if tx == nil {
			if tx, err = c.session.Begin(); err == nil {
				c.transactions[number] = tx
			}
		}
		return err
	case codec.CommitOnePhase:
		if err != nil {
			return err
		}
		delete(c.transactions, number)
		return tx.Commit()
	case codec.Rollback:
		if tx != nil {
			delete(c.transactions, number)
			tx.Rollback()
		}
		return nil
	default:
		return refuse(broker.IllegalState, "a local transaction has no step %d", info.Step)
	}
}

func (c *connection) stepBranch(info *codec.TransactionInfo) error {
	xid := info.ID.Branch()
	tx, err := c.session.Branch(xid)
	switch {
	case info.Step == codec.Begin:
		if err == nil && c.isReplay(&info.ID, tx) {
			return nil
		}
		if _, err = c.session.BeginBranch(xid); err == nil {
			c.noteBegin(xid, info.CommandID)
		}
		return err
	case err != nil && info.Step == codec.CommitTwoPhase && xid == c.replay.endedAtPrepare:
		return nil
	case err != nil:
		return err
	case info.Step == codec.End:
		if c.replay.mayLackAcks(xid, info.CommandID) {
			tx.Fail(errIncompleteReplay)
		}
		return nil
	case info.Step == codec.Rollback:
		tx.Rollback()
		return nil
	case info.Step == codec.CommitTwoPhase && !tx.Prepared():
		return refuse(broker.IllegalState, "branch %s has not been prepared", xid)
	case info.Step == codec.CommitOnePhase, info.Step == codec.CommitTwoPhase:
		return tx.Commit()
	default: // Forget is for branches that a broker decided by itself, which ferry never does.
		return refuse(broker.IllegalState, "branch %s cannot take step %d", xid, info.Step)
	}
}

func (c *connection) prepare(xid string) (vote int32, err error) {
	tx, err := c.session.Branch(xid)
	if err != nil || tx.Prepared() {
		return voteOK, err
	}
	readOnly, err := tx.Prepare()
	if (readOnly || err != nil) && c.replay.isRecent() {
		c.replay.endedAtPrepare = xid
	}
	if readOnly {
		return voteReadOnly, nil
	}
	return voteOK, err
}

// preparedBranches lists as many as one response holds. A transaction manager finds the rest at its next scan.
func (c *connection) preparedBranches() []codec.Object {
	ids := []codec.Object{}
	for _, xid := range c.session.PreparedBranches() {
		if id, err := codec.ParseBranch(xid); err == nil && len(ids) < math.MaxInt16 {
			ids = append(ids, &id)
		}
	}
	return ids
}
