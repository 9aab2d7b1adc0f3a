package lead

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const handoverPoll = 2 * time.Millisecond

// Handover passes leadership to the named member, or to the fittest if the name is empty. It returns once that member leads.
func (l *Leader) Handover(ctx context.Context, name string) error {
	return l.inTurn(ctx, func() error { return l.handOver(name) })
}

// Retire ends any term in good order, and hands over. The node never leads again.
func (l *Leader) Retire(ctx context.Context) {
	l.group.Fitness.Set(fitness.Retiring, true)
	_ = l.inTurn(ctx, func() error { // Failing that, the others elect a leader once this node is gone.
		l.windUp("it shuts down")
		return l.handOver("")
	})
}

func (l *Leader) handOver(name string) error {
	g := l.group
	if name == g.Name() {
		return nil
	}
	heir, err := l.chooseHeir(name)
	if err != nil {
		return err
	}
	l.windUp("it hands over to " + heir.Name())
	if err := g.Raft.TransferTo(heir); err != nil {
		return fmt.Errorf("hand over to %s: %w", heir.Name(), err)
	}
	// The heir may still need this node's vote.
	wake.Until(l.ctx, raftx.Timeout, handoverPoll, func() bool { return g.Raft.LeaderID() != "" })
	if g.Raft.LeaderID() != heir.ID {
		return fmt.Errorf("%s did not win the election", heir.Name())
	}
	return nil
}

func (l *Leader) chooseHeir(name string) (heir membership.Member, err error) {
	g := l.group
	candidates := g.Raft.Members()
	if name != "" {
		m, err := g.MemberNamed(name)
		if err != nil {
			return heir, err
		}
		candidates = membership.Members{m}
	}
	view := g.FreshView(l.ctx)
	for _, m := range candidates {
		s := view.Of(m.ID)
		if m.Voter && m.ID != g.Self.ID && s.Reachable && s.Profile.Ready && (heir.ID == "" || g.Raft.Match(m.ID) > g.Raft.Match(heir.ID)) {
			heir = m
		}
	}
	switch {
	case heir.ID != "":
		return heir, nil
	case name != "":
		return heir, fmt.Errorf("%s cannot lead: it is not a reachable voter that has caught up", name)
	}
	return heir, errors.New("no other voter is reachable and caught up")
}
