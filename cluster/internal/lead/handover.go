package lead

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	handoverPoll = 2 * time.Millisecond
	// heirPatience is how long an heir may take to sync an entry.
	heirPatience = 2 * time.Second
)

// Handover passes leadership to the named member, or to the fittest if the name is empty. It returns once that member leads.
func (l *Leader) Handover(ctx context.Context, name string) error {
	return l.inTurn(ctx, func() error {
		if name == l.group.Name() {
			return nil
		}
		heirs, err := l.heirs(name)
		if err != nil {
			return err
		}
		return l.handOver(heirs)
	})
}

// Retire ends any term in good order, and hands over. The node never leads again.
func (l *Leader) Retire(ctx context.Context) {
	l.group.Fitness.Set(fitness.Retiring, true)
	_ = l.inTurn(ctx, func() error { // Failing that, the others elect a leader once this node is gone.
		l.windUp("it shuts down")
		heirs, err := l.heirs("")
		if err != nil {
			return err
		}
		return l.handOver(heirs)
	})
}

// heirs returns the named member, or else all other voters, as far as they say that they are ready.
func (l *Leader) heirs(name string) (membership.Members, error) {
	g := l.group
	candidates := g.Raft.Members()
	if name != "" {
		m, err := g.MemberNamed(name)
		if err != nil {
			return nil, err
		}
		candidates = membership.Members{m}
	}
	view := g.FreshView(l.ctx)
	candidates = slices.DeleteFunc(candidates, func(m membership.Member) bool {
		s := view.Of(m.ID)
		return !m.Voter || m.ID == g.Self.ID || !s.Reachable || !s.Profile.Ready
	})
	switch {
	case len(candidates) > 0:
		return candidates, nil
	case name != "":
		return nil, fmt.Errorf("%s cannot lead: it is not a reachable voter that has caught up", name)
	}
	return nil, errors.New("no other voter is reachable and caught up")
}

// handOver passes leadership to the first of the heirs that has the whole log. The caller holds the turn.
func (l *Leader) handOver(heirs membership.Members) error {
	g := l.group
	// A node whose disk has just hung still says that it is ready. A fresh entry shows that, while the term goes on.
	if t := l.Term(); t != nil {
		ctx, cancel := context.WithTimeout(l.ctx, heirPatience)
		defer cancel()
		before := g.Raft.LogEnd().Index
		_ = t.Prove(ctx) // If it fails, no heir has the entry either.
		if _, err := l.firstToHold(heirs, before+1); err != nil {
			return err
		}
	}
	l.windUp("it hands over")
	heir, err := l.firstToHold(heirs, g.Raft.LogEnd().Index)
	if err != nil {
		return err
	}
	if err := g.Raft.Urge(heir.Peer); err != nil {
		return fmt.Errorf("hand over to %s: %w", heir.Name(), err)
	}
	// The heir may still need this node's vote.
	wake.Until(l.ctx, heirPatience, handoverPoll, func() bool {
		leader := g.Raft.LeaderID()
		return leader != "" && leader != g.Self.ID
	})
	if g.Raft.LeaderID() != heir.ID {
		return fmt.Errorf("%s did not win the election", heir.Name())
	}
	return nil
}

func (l *Leader) firstToHold(heirs membership.Members, index uint64) (membership.Member, error) {
	var i int
	if !wake.Until(l.ctx, heirPatience, handoverPoll, func() bool {
		i = slices.IndexFunc(heirs, func(m membership.Member) bool { return l.group.Raft.Match(m.ID) >= index })
		return i >= 0
	}) {
		return membership.Member{}, fmt.Errorf("%s cannot lead: it has not stored the end of the log within %v", heirs[0].Name(), heirPatience)
	}
	return heirs[i], nil
}
