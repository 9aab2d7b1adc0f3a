package lead

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	// askableSince is the first version of the rules whose nodes take a roster.Petition.
	askableSince = 2
	removalRetry = 50 * time.Millisecond
)

// Remove takes a member out of the cluster. A leader hands over first, and has its successor remove it:
// if the last of two voters lost the entry with which a leader removed itself, nobody could be elected again.
func (l *Leader) Remove(ctx context.Context, name string) error {
	g, handedOver := l.group, false
	err := l.inTurn(ctx, func() error {
		m, err := l.removable(name)
		switch {
		case err != nil:
			return err
		case m.ID != g.Self.ID:
			return l.remove(m)
		}
		heirs, err := l.heirs("")
		if err != nil {
			return err
		}
		view := g.Roster.View()
		heirs = slices.DeleteFunc(heirs, func(heir membership.Member) bool { return view.Of(heir.ID).Profile.Rules < askableSince })
		if len(heirs) == 0 {
			l.windUp("it is being removed")
			return l.remove(m)
		}
		handedOver = true
		return l.handOver(heirs)
	})
	if err != nil || !handedOver {
		return err
	}
	// The other voters need a moment to be ready under the new leader.
	wake.Until(ctx, raftx.ChangeTimeout, removalRetry, func() bool {
		err = g.Petition(ctx, roster.Petition{Remove: name})
		return err == nil || g.Dir.Stable.Record().Removed
	})
	if g.Dir.Stable.Record().Removed {
		return nil
	}
	return err
}

func (l *Leader) removable(name string) (membership.Member, error) {
	m, err := l.group.MemberNamed(name)
	if err != nil {
		return m, err
	}
	switch ready, voters := l.group.ReadyWithout(m.ID, l.group.FreshView(l.ctx)); {
	case voters == 0:
		return m, fmt.Errorf("%s is the only voter", name)
	case m.Voter && ready < membership.Majority(voters):
		return m, fmt.Errorf("without %s only %d of %d voters would be ready, which is no majority", name, ready, voters)
	}
	return m, nil
}

func (l *Leader) remove(m membership.Member) error {
	if err := l.group.Raft.Remove(m.ID); err != nil {
		return err
	}
	l.group.Logger.Info("a node was removed", "node", m.Name())
	return nil
}

// Grant does what another member asks of its leader.
func (l *Leader) Grant(petition roster.Petition) roster.Verdict {
	ctx, cancel := context.WithTimeout(l.ctx, raftx.ChangeTimeout)
	defer cancel()
	if petition.SwitchTo != "" {
		return roster.VerdictOf(l.inTurn(ctx, func() error { return l.beginSwitch(petition.SwitchTo) }))
	}
	return roster.VerdictOf(l.Remove(ctx, petition.Remove))
}
