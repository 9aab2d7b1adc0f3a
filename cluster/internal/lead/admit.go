package lead

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// Admit answers a node that wants to join.
func (l *Leader) Admit(applicant roster.Profile) roster.Verdict {
	ctx, cancel := context.WithTimeout(l.ctx, raftx.ChangeTimeout)
	defer cancel()
	err := l.vet(ctx, applicant)
	if err == nil {
		err = l.inTurn(ctx, func() error {
			release, err := l.holdRules(applicant)
			defer release()
			if err != nil {
				return err
			}
			return l.add(ctx, applicant)
		})
	}
	return roster.VerdictOf(err)
}

func (l *Leader) vet(ctx context.Context, applicant roster.Profile) error {
	namesake, taken := l.group.Raft.Members().ByName(membership.NameOf(applicant.ID))
	switch {
	case l.options.Solitary:
		return errors.New("it runs without --join, and so accepts no members")
	case !taken && len(l.group.Raft.Members()) >= membership.Max:
		return fmt.Errorf("a cluster has at most %d nodes", membership.Max)
	case !l.answers(ctx, applicant.Peer):
		return fmt.Errorf("it cannot reach this node at %s; see --advertise", applicant.Address)
	case taken && namesake.ID != applicant.ID && (namesake.ID == l.group.Self.ID || l.answers(ctx, namesake.Peer)):
		return fmt.Errorf("a running member is named %s already; give this node another --id", namesake.Name())
	}
	return nil
}

func (l *Leader) answers(ctx context.Context, peer link.Peer) bool {
	profile, err := l.group.Roster.Ask(ctx, l.group.Roster.Locate(peer).Address)
	return err == nil && profile.ID == peer.ID
}

// add makes a node a member without a vote, in place of any namesake.
func (l *Leader) add(ctx context.Context, applicant roster.Profile) error {
	members := l.group.Raft.Members()
	m := place(applicant, members)
	namesake, taken := members.ByName(m.Name())
	standby := m.Site != members.MainSite()
	if namesake.ID == m.ID {
		return nil
	}
	if standby {
		if err := l.allowStandbys(ctx); err != nil {
			return err
		}
	}
	if taken {
		if err := l.group.Raft.Remove(namesake.ID); err != nil {
			return err
		}
	}
	if err := l.group.Raft.Configure(m); err != nil {
		return err
	}
	if standby {
		l.group.Logger.Info("a standby has joined", "node", m.Name(), "replaced", taken)
	} else {
		l.group.Logger.Info("a node has joined, and votes once it has caught up", "node", m.Name(), "replaced", taken)
	}
	return nil
}
