package lead

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// place decides the site of a node that joins. Once the sites have been switched, a node's flags may
// no longer fit its role, so one that replaces its namesake takes that one's site.
func place(applicant roster.Profile, members membership.Members) membership.Member {
	m := membership.Member{Peer: applicant.Peer, Site: members.MainSite(), Switches: members.Switches()}
	if namesake, taken := members.ByName(m.Name()); taken && m.Switches > 0 {
		m.Site = namesake.Site
	} else if applicant.Standby {
		m.Site = 1 - m.Site
	}
	return m
}

// allowStandbys commits the switch of the rules, so that no release that would give a standby a vote can lead again.
func (l *Leader) allowStandbys(ctx context.Context) error {
	t := l.Term()
	if t == nil {
		return errors.New("the cluster does not serve yet")
	}
	t.Lock()
	err := l.NeedRules(t, roster.StandbyRules)
	t.Unlock()
	if err != nil {
		return err
	}
	return t.Flush(ctx)
}

// beginSwitch decides that the votes move to the site of the node id. Govern does the rest, whoever leads.
func (l *Leader) beginSwitch(id string) error {
	g := l.group
	members := g.Raft.Members()
	if !members.IsStandby(id) {
		return nil
	}
	asker, _ := members.ByID(id)
	standbys, _ := members.Split(asker.Site)
	view := g.Roster.View()
	for _, m := range standbys {
		switch profile, reachable := g.ProfileOf(m.ID, view); {
		case !reachable:
			return fmt.Errorf("the standby %s does not answer: start it, or take it out with \"ferry node remove %[1]s\"", m.Name())
		case !profile.Current:
			return fmt.Errorf("the standby %s has not caught up", m.Name())
		}
	}
	asker.Switches = members.Switches() + 1
	if err := g.Raft.Configure(asker); err != nil {
		return err
	}
	g.Logger.Info("the votes move to the standby site", "nodes", standbys.Names())
	return nil
}

// nextDemotion returns a voter that is to be a standby, once the main site can do without it. Those that do not answer go first.
// The leader goes last, so that its successor is elected by the main site alone, without a round trip between the sites.
func (l *Leader) nextDemotion() (next membership.Member, heirs membership.Members) {
	g := l.group
	members := g.Raft.Members()
	main, standbys := members.Split(members.MainSite())
	if standbys = standbys.Voting(); len(standbys) == 0 {
		return next, nil
	}
	view := g.Roster.View()
	ready := func(m membership.Member) bool {
		profile, reachable := g.ProfileOf(m.ID, view)
		return m.Voter && reachable && (profile.Ready || profile.Leading)
	}
	needed := membership.Majority(len(main))
	if heirs = slices.DeleteFunc(main, func(m membership.Member) bool { return !ready(m) }); len(heirs) < needed {
		return next, nil
	}
	next = standbys[0]
	for _, m := range standbys {
		if next.ID == g.Self.ID || !ready(m) && m.ID != g.Self.ID {
			next = m
		}
	}
	if left, voters := g.ReadyWithout(next.ID, view); left < membership.Majority(voters) {
		return membership.Member{}, nil
	}
	return next, heirs
}

func (l *Leader) demote() error {
	m, heirs := l.nextDemotion()
	switch m.ID {
	case "":
		return nil
	case l.group.Self.ID:
		return l.handOver(heirs)
	}
	err := l.group.Raft.Demote(m.ID)
	if err == nil {
		l.group.Logger.Info("a voter has become a standby", "node", m.Name())
	}
	return err
}
