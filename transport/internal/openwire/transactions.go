package openwire

import (
	"fmt"
	"math"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// The votes of javax.transaction.xa.XAResource.
const (
	voteOK       = 0
	voteReadOnly = 3
)

// maxRecovered is how many branches the answer to a Recover can hold.
const maxRecovered = math.MaxInt16

// transaction finds the transaction that a command names.
func (c *connection) transaction(id *codec.TransactionID) (tx *broker.Tx, err error) {
	if id.Kind == codec.TypeXATransactionID {
		tx, err = c.session.Branch(id.Branch())
	} else if tx = c.transactions[id.Value]; tx == nil {
		err = refuse(broker.RolledBack, "transaction %d is not open", id.Value)
	}
	if err != nil && c.refusedBegin != nil {
		err = fmt.Errorf("%w: %s", err, c.refusedBegin.Error())
	}
	return tx, err
}

func (c *connection) begun(info *codec.TransactionInfo, err error) error {
	switch {
	case err == nil:
		c.refusedBegin = nil
		c.replay.begin(info)
	case broker.CodeOf(err) == broker.LimitReached:
		c.refusedBegin = err
	}
	return err
}

func (c *connection) transact(info *codec.TransactionInfo) error {
	if c.stuck != "" && info.Step != codec.Begin && info.Step != codec.End && nameOf(&info.ID) == c.stuck {
		// Only a failover makes the client drop the copies that it redelivers from its own memory.
		c.conn.Logger.Warn("closing an OpenWire connection that keeps acknowledging a message from before a failover")
		for _, consumer := range c.consumers {
			if consumer.source != nil {
				consumer.source.Withdraw(broker.AllSeen)
			}
		}
		return errDone
	}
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
		vote.Result, err = c.prepare(&info.ID)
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
		if tx != nil {
			return nil
		}
		if tx, err = c.session.Begin(); err == nil {
			c.transactions[number] = tx
		}
		return c.begun(info, err)
	case codec.CommitOnePhase:
		if err != nil {
			return err
		}
		delete(c.transactions, number)
		c.checkReplay(info, tx)
		return tx.Commit()
	case codec.Rollback:
		if tx != nil {
			delete(c.transactions, number)
			c.replay.forget(&info.ID)
			tx.Rollback()
		}
		return nil
	default:
		return refuse(broker.IllegalState, "a local transaction has no step %d", info.Step)
	}
}

func (c *connection) stepBranch(info *codec.TransactionInfo) error {
	xid := info.ID.Branch()
	tx, err := c.transaction(&info.ID)
	switch {
	case info.Step == codec.Begin:
		if err == nil && c.isReplay(&info.ID, tx) {
			return nil
		}
		_, err = c.session.BeginBranch(xid)
		return c.begun(info, err)
	case err != nil && info.Step == codec.CommitTwoPhase && xid == c.replay.endedAtPrepare:
		return nil
	case err != nil:
		return err
	case info.Step == codec.End:
		c.checkReplay(info, tx)
		return nil
	case info.Step == codec.Forget && tx.Prepared(): // Forget is for what a broker decided by itself, which ferry never does.
		return refuse(broker.IllegalState, "branch %s is prepared, and must be committed or rolled back instead of forgotten", xid)
	case info.Step == codec.Rollback, info.Step == codec.Forget:
		c.replay.forget(&info.ID)
		tx.Rollback()
		return nil
	case info.Step == codec.CommitTwoPhase && !tx.Prepared():
		return refuse(broker.IllegalState, "branch %s has not been prepared", xid)
	case info.Step == codec.CommitOnePhase, info.Step == codec.CommitTwoPhase:
		return tx.Commit()
	default:
		return refuse(broker.Invalid, "step %d of a transaction is unknown", info.Step)
	}
}

func (c *connection) prepare(id *codec.TransactionID) (vote int32, err error) {
	tx, err := c.transaction(id)
	if err != nil || tx.Prepared() {
		return voteOK, err
	}
	readOnly, err := tx.Prepare()
	if (readOnly || err != nil) && c.replay.isRecent() {
		c.replay.endedAtPrepare = id.Branch()
	}
	if readOnly {
		return voteReadOnly, nil
	}
	return voteOK, err
}

// preparedBranches lists as many as one answer holds. If there are more, each answer starts half a list further
// on: the scans of a transaction manager then reach them all, and see each twice in a row, as some require.
func (c *connection) preparedBranches() []codec.Object {
	xids := c.session.PreparedBranches()
	if len(xids) > maxRecovered {
		c.conn.Logger.Warn("more XA branches are prepared than one recovery scan can list, so further scans list the rest",
			"prepared", len(xids), "listed", maxRecovered)
		start := c.recoverFrom % len(xids)
		xids, c.recoverFrom = append(xids[start:], xids[:start]...)[:maxRecovered], start+maxRecovered/2
	}
	ids := []codec.Object{}
	for _, xid := range xids {
		if id, err := codec.ParseBranch(xid); err == nil {
			ids = append(ids, &id)
		}
	}
	return ids
}
