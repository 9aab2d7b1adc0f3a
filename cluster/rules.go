package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/fsm"
)

// Rules returns the version of the apply rules for the records that are added from now on. It needs the lock.
func (t *Term) Rules() uint64 { return max(t.rules, t.state.Rules()) }

// NeedRules returns nil if that version of the apply rules is in force, or if the switch to it is now in the open
// batch. The switch ends the way back to older releases. The error names the members to wait for. It needs the lock.
func (t *Term) NeedRules(version uint64) error {
	if version <= t.Rules() {
		return nil
	}
	if lacking := t.replica.lead.lackingRules(version); len(lacking) > 0 {
		return fmt.Errorf("this needs version %d of the cluster's rules on every node: %s", version, strings.Join(lacking, ", "))
	}
	t.Batch(upgradeSize).Upgrade(version)
	t.rules = version
	t.replica.logger.Info("the cluster switches to new rules, which older releases cannot follow", "rules", version)
	return nil
}

// BrokerID returns the cluster's id in the form of an ActiveMQ broker's. It is the same on every leader.
func (t *Term) BrokerID() string {
	// The .NET client reads a port and a time in milliseconds from it, and tells brokers apart by those alone.
	sum := sha256.Sum256([]byte(t.ClusterID()))
	return fmt.Sprintf("ID:ferry-%d-%d-0:1", 1024+binary.BigEndian.Uint16(sum[:])>>1, 1e12+binary.BigEndian.Uint64(sum[8:])%9e12)
}

// lackingRules says what to do about each member, or node being admitted, that is not known to have the version.
func (l *leadership) lackingRules(version uint64) (lacking []string) {
	view, entering := l.roster.View(), l.entering.Load()
	members := l.members()
	if entering != nil && !members.Has(entering.ID) {
		members = append(members, roster.Member{Peer: entering.Peer})
	}
	for _, m := range members {
		rules := view.Of(m.ID).Profile.Rules
		if m.ID == l.self.ID {
			rules = fsm.Rules
		} else if entering != nil && m.ID == entering.ID {
			rules = entering.Rules
		}
		if rules == 0 {
			lacking = append(lacking, "start or remove "+m.Name())
		} else if rules < version {
			lacking = append(lacking, "upgrade "+m.Name())
		}
	}
	return lacking
}

// holdRules keeps the rules within what an applicant has, until release is called. The caller holds the helm.
func (l *leadership) holdRules(applicant roster.Profile) (release func(), err error) {
	l.entering.Store(&applicant)
	release = func() { l.entering.Store(nil) }
	var rules uint64
	if t := l.serving(); t != nil {
		t.Lock()
		rules = t.Rules()
		t.Unlock()
	} else if err = l.raft.Barrier(changeTimeout).Error(); err == nil { // A switch may wait in the log.
		rules = l.machine.rules.Load()
	}
	if err == nil && applicant.Rules < rules {
		err = errors.New("the cluster uses features of a newer ferry")
	}
	return release, err
}

// isNew reports whether no leader has proposed a batch yet.
func (l *leadership) isNew() bool {
	var entry raft.Log
	for index := uint64(1); index <= l.raft.LastIndex(); index++ {
		if l.dir.Journal.GetLog(index, &entry) != nil || entry.Type == raft.LogCommand {
			return false
		}
	}
	return true
}
