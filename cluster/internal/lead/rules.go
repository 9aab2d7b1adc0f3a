package lead

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/term"
	"github.com/ferrymq/ferry/fsm"
)

// NeedRules switches a term, whose lock is held, to that version of the apply rules, or names the members that lack it.
func (l *Leader) NeedRules(t *term.Term, version uint64) error {
	if version <= t.Rules() {
		return nil
	}
	if lacking := l.lackingRules(version); len(lacking) > 0 {
		return fmt.Errorf("this needs version %d of the cluster's rules on every node: %s", version, strings.Join(lacking, ", "))
	}
	t.SwitchRules(version)
	l.group.Logger.Info("the cluster switches to new rules, which older releases cannot follow", "rules", version)
	return nil
}

// lackingRules says what to do about each member, or node being admitted, that is not known to have the version.
func (l *Leader) lackingRules(version uint64) (lacking []string) {
	view, entering := l.group.Roster.View(), l.entering.Load()
	members := l.group.Raft.Members()
	if entering != nil && !members.Has(entering.ID) {
		members = append(members, membership.Member{Peer: entering.Peer})
	}
	for _, m := range members {
		rules := view.Of(m.ID).Profile.Rules
		if m.ID == l.group.Self.ID {
			rules = fsm.NewestRules()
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

// holdRules keeps the rules within what an applicant has, until release is called. The caller holds the turn.
func (l *Leader) holdRules(applicant roster.Profile) (release func(), err error) {
	l.entering.Store(&applicant)
	release = func() { l.entering.Store(nil) }
	var rules uint64
	if t := l.Term(); t != nil {
		t.Lock()
		rules = t.Rules()
		t.Unlock()
	} else if err = l.group.Raft.Barrier(); err == nil { // A switch may wait in the log.
		rules = l.group.Machine.Rules()
	}
	if err == nil && applicant.Rules < rules {
		err = errors.New("the cluster uses features of a newer ferry")
	}
	return release, err
}
