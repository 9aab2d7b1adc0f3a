package lead

import (
	"context"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Review says that there is news of the members. It never blocks.
func (l *Leader) Review() { l.review.Raise() }

// Govern gives votes to newcomers, records new addresses, and carries out a switch of the sites. A step that fails is tried again at the next review.
func (l *Leader) Govern(ctx context.Context) {
	for l.review.Await(ctx, 0) {
		if _, due := l.nextChange(); due {
			_ = l.inTurn(ctx, l.makeChange)
		} else if m, _ := l.nextDemotion(); m.ID != "" {
			_ = l.inTurn(ctx, l.demote)
		}
	}
}

func (l *Leader) nextChange() (membership.Member, bool) {
	view, members := l.group.Roster.View(), l.group.Raft.Members()
	for _, m := range members {
		profile, reachable := l.group.ProfileOf(m.ID, view)
		wanted := m
		if wanted.Peer, wanted.Voter = profile.Peer, m.Voter || profile.Current && !members.IsStandby(m.ID); reachable && wanted != m {
			wanted.Switches = members.Switches()
			return wanted, true
		}
	}
	return membership.Member{}, false
}

func (l *Leader) makeChange() error {
	m, due := l.nextChange()
	if !due {
		return nil
	}
	promoted := m.Voter && !l.group.Raft.Members().Votes(m.ID)
	err := l.group.Raft.Configure(m)
	if err == nil && promoted {
		l.group.Logger.Info("a node has caught up, and now votes", "node", m.Name())
	}
	return err
}
