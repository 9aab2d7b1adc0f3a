package raftx

import (
	"sync"

	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

// following tracks how this node stands with its leader.
type following struct {
	mu       sync.Mutex
	term     uint64
	goal     uint64 // the leader's last index when it was first heard
	head     uint64
	matched  uint64
	caughtUp bool
	commits  map[string]uint64 // the highest that each leader has told of, and so has synced
}

// accepted is told of each request that this node has accepted, and reports whether it has just caught up.
func (f *following) accepted(leader string, r *rpc.Request) (caughtUpNow bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.Term < f.term {
		return false
	}
	if r.Term > f.term {
		f.term, f.goal, f.head = r.Term, r.Head, 0
	}
	f.head = max(f.head, r.Head)
	if r.Kind == rpc.AppendEntries {
		if f.commits == nil {
			f.commits = map[string]uint64{}
		}
		f.matched, f.commits[leader] = r.End(), max(f.commits[leader], r.Commit)
		caughtUpNow = !f.caughtUp && f.matched >= f.goal
		f.caughtUp = f.caughtUp || caughtUpNow
	}
	return caughtUpNow
}

// Behind returns how many entries this node is behind its leader, and whether it has caught up since it
// started: that is, has held all that a leader held, and so all that it ever confirmed itself.
func (r *Raft) Behind() (lag uint64, caughtUp bool) {
	f := &r.transport.following
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.head - min(f.head, f.matched), f.caughtUp
}

// CommittedBy returns the last entry that a member, as this node's leader, has said is committed. That member has held it.
func (r *Raft) CommittedBy(id string) uint64 {
	f := &r.transport.following
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.commits[id]
}

// ForgetCatchingUp makes the node catch up anew, because it has lost entries.
func (r *Raft) ForgetCatchingUp() {
	f := &r.transport.following
	f.mu.Lock()
	defer f.mu.Unlock()
	f.term, f.caughtUp = 0, false
}
