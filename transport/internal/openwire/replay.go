package openwire

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// replayTime is how long after a reconnection a transaction may be one that the client is replaying.
	replayTime = 30 * time.Second
	// maxCommandWords bounds the memory of a commandSet, at some four million commands.
	maxCommandWords = 1 << 16
	// poolSession is the session of the consumers that feed an application server's pool of sessions.
	poolSession = -1
)

var errIncompleteReplay = errors.New("it was interrupted by a failover, and may have lost acknowledgements")

// replay keeps transactions whole across a failover. A client that reconnects repeats each unfinished
// transaction from its beginning, even a prepared one, and leaves out the acknowledgements. Committed
// like that, it would store its output and get its input again. Clients number their commands
// without gaps, so a number that never came shows that something may be missing.
type replay struct {
	began time.Time // zero unless the client came back from a failover
	// restoring lasts until the first command that cannot come ahead of a replayed transaction.
	restoring bool
	came      commandSet
	open      map[string]*replayed // by nameOf
	// newest is the highest command id so far, and skipped says that some are missing just before it.
	newest  int32
	skipped bool
	// hasBranches says that the client works with XA.
	hasBranches bool
	// endedAtPrepare is the last branch that did not outlive its Prepare. If a commit follows all the same,
	// the client had prepared it with the last leader, which then committed it and could not say so.
	endedAtPrepare string
}

// replayed is a transaction that may have begun on an earlier socket.
type replayed struct {
	complete int32   // the command up to which none is missing
	joined   int     // beginnings that have not had their end
	senders  []int64 // the sessions that sent in it
}

// commandSet is a sparse bitmap of command ids.
type commandSet map[int32]uint64

func (s commandSet) add(id int32) {
	if len(s) < maxCommandWords {
		s[id>>6] |= 1 << (id & 63)
	}
}

func (s commandSet) has(id int32) bool { return s[id>>6]&(1<<(id&63)) != 0 }

func nameOf(id *codec.TransactionID) string {
	if id.Kind == codec.TypeXATransactionID {
		return id.Branch()
	}
	return strconv.FormatInt(id.Value, 10)
}

func (r *replay) start() {
	*r = replay{began: time.Now(), restoring: true, came: commandSet{}, open: map[string]*replayed{}}
}

func (r *replay) reconnected() bool { return !r.began.IsZero() }

func (r *replay) isRecent() bool { return r.reconnected() && time.Since(r.began) < replayTime }

// note sees each command. It keeps their ids for as long as a replay may be under way or unfinished.
func (r *replay) note(command codec.Command) {
	id := command.Head().CommandID
	if id > r.newest {
		r.newest, r.skipped = id, id > r.newest+1
	}
	if r.came == nil {
		return
	}
	r.came.add(id)
	r.restoring = r.restoring && r.isRecent() && mayPrecedeTransactions(command)
	if m, ok := command.(*codec.Message); ok {
		if t := r.find(&m.Transaction); t != nil && !slices.Contains(t.senders, m.Producer.Session) {
			t.senders = append(t.senders, m.Producer.Session)
		}
	}
	if !r.restoring && len(r.open) == 0 {
		r.came, r.open = nil, nil
	}
}

func mayPrecedeTransactions(command codec.Command) bool {
	switch command := command.(type) {
	case *codec.MessageAck, *codec.MessagePull, *codec.ConsumerControl:
		return false
	case *codec.Message:
		return command.Transaction.Kind != 0
	case *codec.TransactionInfo:
		return command.Step != codec.CommitOnePhase
	default:
		return true
	}
}

func (r *replay) find(id *codec.TransactionID) *replayed {
	if len(r.open) == 0 || id.Kind == 0 {
		return nil
	}
	return r.open[nameOf(id)]
}

// begin notes the beginning of a transaction that the broker has opened.
func (r *replay) begin(info *codec.TransactionInfo) {
	isXA := info.ID.Kind == codec.TypeXATransactionID
	r.hasBranches = r.hasBranches || isXA && r.reconnected()
	switch t := r.find(&info.ID); {
	case t == nil && r.restoring:
		r.open[nameOf(&info.ID)] = &replayed{complete: info.CommandID, joined: 1}
	case t != nil && isXA:
		t.joined++
	}
}

// forget is for a transaction that is over.
func (r *replay) forget(id *codec.TransactionID) {
	if len(r.open) > 0 {
		delete(r.open, nameOf(id))
	}
}

// hasGap reports whether a command is missing between the transaction's beginning and the one given.
func (r *replay) hasGap(t *replayed, commandID int32) bool {
	for ; commandID-t.complete > 0; t.complete++ {
		if !r.came.has(t.complete + 1) {
			return true
		}
	}
	return false
}

// isReplay reports whether a step belongs to a branch that is already prepared.
func (l *login) isReplay(id *codec.TransactionID, tx *broker.Tx) bool {
	return l.replay.reconnected() && id.Kind == codec.TypeXATransactionID && tx.Prepared()
}

// checkReplay dooms a transaction that is ending and may lack acknowledgements.
func (l *login) checkReplay(info *codec.TransactionInfo, tx *broker.Tx) {
	t := l.replay.find(&info.ID)
	if t == nil {
		return
	}
	// The consumer of a branch may have closed since, but that of a local transaction stays until its end.
	if (info.ID.Kind == codec.TypeXATransactionID || l.mayHaveConsumed(t)) && l.replay.hasGap(t, info.CommandID) {
		tx.Fail(errIncompleteReplay)
	}
	if t.joined--; t.joined == 0 {
		l.replay.forget(&info.ID)
	}
}

// mayHaveConsumed spares the local transactions of sessions that only send.
func (l *login) mayHaveConsumed(t *replayed) bool {
	for k, c := range l.consumers {
		if c.source != nil && !c.browser && (k.session == poolSession || slices.Contains(t.senders, k.session)) {
			return true
		}
	}
	return len(t.senders) == 0
}
