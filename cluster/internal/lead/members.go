package lead

import (
	"context"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Review says that there is news of the members. It never blocks.
func (l *Leader) Review() { l.review.Raise() }

// Govern promotes newcomers and records new addresses.
func (l *Leader) Govern(ctx context.Context) {
	for l.review.Await(ctx, 0) {
		if _, due := l.nextChange(); due {
			_ = l.inTurn(ctx, l.makeChange) // The next review tries again.
		}
	}
}

func (l *Leader) nextChange() (membership.Member, bool) {
	view := l.group.Roster.View()
	for _, m := range l.group.Raft.Members() {
		profile, reachable := l.group.ProfileOf(m.ID, view)
		if wanted := (membership.Member{Peer: profile.Peer, Voter: m.Voter || profile.Current}); reachable && wanted != m {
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
