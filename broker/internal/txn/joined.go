package txn

import (
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
)

const (
	// joinedSpace has a note for each open branch that several connections work in.
	joinedSpace = "xa/joined"
	// brokenTime is how long at least a branch that was lost with its connection or its leader may still be replayed.
	brokenTime = 15 * time.Minute
)

var errPartlyReplayed = errors.New("several connections had worked in the branch, and it was lost before they had all finished")

// broken remembers the joined branches that were lost. A failover client begins such a branch again and repeats
// its own part. Nothing shows whether the others have repeated theirs, so it must not commit.
type broken struct {
	since   map[string]time.Time
	sweeper commit.Alarm
}

// join notes that a second connection works in the branch. That connection's next confirmation covers the note.
func (t *Transaction) join(by *caller.Caller) {
	if !t.joined {
		t.joined = true
		by.Record(len(t.XID)).SetNote(joinedSpace, t.XID, "yes")
	}
}

// unjoin is for a branch that can no longer be lost.
func (t *Transaction) unjoin() {
	if t.joined {
		t.joined = false
		delete(t.manager.broken.since, t.XID)
		t.manager.term.Record(len(t.XID)).SetNote(joinedSpace, t.XID, "")
	}
}

// lose keeps the note of a branch whose owner is gone.
func (t *Transaction) lose() {
	if t.joined {
		t.joined = false
		t.manager.noteBroken(t.XID)
	}
}

func (m *Manager) noteBroken(xid string) {
	if m.broken.since == nil {
		m.broken.since = map[string]time.Time{}
	}
	m.broken.since[xid] = time.Now()
	m.term.Schedule(&m.broken.sweeper, brokenTime, m.forgetBroken)
}

func (m *Manager) forgetBroken() {
	for xid, since := range m.broken.since {
		if time.Since(since) < brokenTime {
			m.term.Schedule(&m.broken.sweeper, brokenTime, m.forgetBroken)
			continue
		}
		delete(m.broken.since, xid)
		m.term.Record(len(xid)).SetNote(joinedSpace, xid, "")
	}
}

// doomIfBroken is for a branch that has just begun.
func (t *Transaction) doomIfBroken() {
	if _, lost := t.manager.broken.since[t.XID]; lost {
		t.joined = true
		t.Doom(errPartlyReplayed)
	}
}
