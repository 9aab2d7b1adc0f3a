package plant

import "github.com/ferrymq/ferry/test/internal/history"

// Bug is a mistake that shows in a history.
type Bug struct {
	Patches []Patch
	Kinds   string // a regular expression for the faults that bring it out
	Breaks  history.Rule
}

// Bugs are those that both runners have to find, by name.
var Bugs = map[string]Bug{
	"confirms before the sync": {[]Patch{
		AtStart("cluster/internal/raftx/applier.go", "func (a applier) durable(", "return true"),
		AtStart("cluster/internal/raftx/logstore.go", "func (s *logStore) StoreLogs(", "entries[len(entries)-1].AppendedAt = time.Now()"),
		AtStart("cluster/internal/raftx/client.go", "func (t *transport) synced(", "return t.log.end().Index"),
		AtStart("cluster/internal/raftx/logstore.go", "func (s *logStore) awaitSynced(", "return nil"),
	}, "power cut, all", history.Lost},
	"stores resends": {[]Patch{
		AtStart("fsm/resend.go", "func (s *State) Resent(", "return false"),
	}, "^kill", history.StoredTwice},
	"flags no redelivery": {[]Patch{
		AtStart("broker/internal/stored/present.go", "func Deliveries(", "return 0"),
	}, "^kill", history.Unflagged},
	"blames what was only prefetched": {[]Patch{
		AtStart("broker/internal/consume/trial.go", "func (c *Consumer) verdict(", "return dispatch.Failed"),
	}, "^kill", history.DeadUnseen},
	"keeps what a lost consumer held": {[]Patch{
		AtStart("broker/internal/consume/consumer.go", "func (u *Unsettled) giveBack(", `if u.Queue != nil && u.Queue.Destination.Name == "risky" { return }`),
	}, "^kill", history.InFlightForEver},
	"commits a replay without its acknowledgements": {[]Patch{
		AtStart("transport/internal/openwire/replay.go", "func (r *replay) hasGap(", "return false"),
	}, "^kill", history.AckUndone},
	"lets replicas differ": {[]Patch{
		AtStart("fsm/rules.go", "func (s *State) nextID(", "s.lastID = s.lastID.Next(s.applying.now+plantedNumber(s)%1000, priority)"),
	}, "^kill", history.Diverged},
}

// Patches returns those of each of the Bugs.
func Patches() map[string][]Patch {
	patches := map[string][]Patch{}
	for name, bug := range Bugs {
		patches[name] = bug.Patches
	}
	return patches
}
