package cluster

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

// doubt is the state of a node that dropped the torn end of its log. A write that a power cut tore was never
// confirmed, but a confirmed one that rotted looks the same. So the node helps to elect only a log that is sure
// to hold whatever it lost, until it has caught up with a leader.
type doubt struct {
	*replica
	term    uint64 // the last in which it may have confirmed something
	pending atomic.Bool
	floor   atomic.Pointer[rpc.Position]
}

func newDoubt(r *replica) *doubt {
	d, recovery := &doubt{replica: r, term: r.dir.Stable.Record().Term}, r.dir.Recovery
	for _, damage := range recovery.Repaired {
		r.meters.repairs.Add(1)
		r.logger.Warn("damage in the journal was repaired from a second copy", "damage", damage)
	}
	if recovery.Dropped != nil {
		r.logger.Warn("the last write to the journal was torn, and is dropped", "where", recovery.Dropped)
	}
	d.pending.Store(recovery.MayLack)
	return d
}

func (d *doubt) active() bool {
	if !d.pending.Load() {
		return false
	}
	_, caughtUp := d.transport.Standing()
	return !caughtUp && d.lead.led.Load() == 0
}

func (d *doubt) allows(candidate rpc.Position) bool {
	if !d.active() {
		return true
	}
	floor := d.floor.Load()
	return floor != nil && candidate.Compare(*floor) >= 0
}

func (d *doubt) review(self roster.Profile, view roster.View) {
	switch {
	case d.active():
		if floor, known := roster.Floor(self, d.term, view); known {
			d.floor.Store(&floor)
		}
	case d.pending.Swap(false):
		if err := d.log.CaughtUp(); err != nil {
			d.stop(diskFailure(err))
			return
		}
		d.meters.repairs.Add(1)
		d.logger.Info("this node has recovered from its torn write")
	}
}
