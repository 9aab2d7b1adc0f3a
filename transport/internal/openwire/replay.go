package openwire

import (
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// replayTime is how long after a reconnection a branch may be one that the client is replaying.
const replayTime = 10 * time.Second

var errIncompleteReplay = errors.New("the branch was interrupted by a failover, and may have lost acknowledgements")

// replay is what it takes to keep XA exact across a failover. A client that reconnects repeats each
// unfinished branch from its beginning, even a prepared one, and leaves out the acknowledgements.
type replay struct {
	began    time.Time // zero unless the client came back from a failover
	commands int32     // since then
	// missed holds, for each branch begun since, how many of the client's commands had not come this way.
	missed map[string]int32
	// endedAtPrepare is the last branch that did not outlive its Prepare. If a commit follows all the same,
	// the client had prepared it with the last leader, which then committed it and could not say so.
	endedAtPrepare string
}

func (r *replay) isRecent() bool { return !r.began.IsZero() && time.Since(r.began) < replayTime }

// isReplay reports whether a step belongs to a branch that is already prepared.
func (l *login) isReplay(id *codec.TransactionID, tx *broker.Tx) bool {
	return !l.replay.began.IsZero() && id.Kind == codec.TypeXATransactionID && tx.Prepared()
}

func (c *connection) noteBegin(xid string, commandID int32) {
	r := &c.replay
	if !r.isRecent() || len(c.consumers) == c.listeners || len(r.missed) >= c.broker.Limits().MaxTransactions {
		return
	}
	if r.missed == nil {
		r.missed = map[string]int32{}
	}
	r.missed[xid] = commandID - r.commands
}

// noteAck marks a branch as live: a replay has no acknowledgements, and the client itself
// checks that those of a branch it has not yet ended are complete.
func (r *replay) noteAck(id *codec.TransactionID) {
	if len(r.missed) > 0 && id.Kind == codec.TypeXATransactionID {
		delete(r.missed, id.Branch())
	}
}

// mayLackAcks reports whether commands are missing between a branch's beginning and this end. Clients
// number their commands without gaps. Such a branch would commit its work and get its input again.
func (r *replay) mayLackAcks(xid string, commandID int32) bool {
	missed, ok := r.missed[xid]
	delete(r.missed, xid)
	return ok && commandID-r.commands-missed > 0
}
