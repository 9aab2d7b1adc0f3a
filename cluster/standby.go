package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/site"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

const (
	promotionPoll = 50 * time.Millisecond
	// refusalPatience lets a standby that is behind for a moment catch up, and a leader be elected.
	refusalPatience = 10 * time.Second
)

// Promote makes the standbys, of which this node is one, the voters, and the voters standbys. Nothing is lost.
// It returns once that is done. A switch that has begun goes on if ctx ends, and calling again waits for it.
func (n *Node) Promote(ctx context.Context) error {
	for refusedAt := time.Now(); ; {
		r, err := n.member()
		if err != nil {
			return err
		}
		g := r.group
		switch members := g.Machine.Settled().Members; {
		case members.Has(g.Self.ID) && !members.IsStandby(g.Self.ID):
			if err = r.switchPending(members); err == nil {
				return nil
			}
		default:
			if err = g.Petition(ctx, roster.Petition{SwitchTo: g.Self.ID}); err != nil && time.Since(refusedAt) > refusalPatience {
				return fmt.Errorf("the switch has not begun: %w", err)
			}
		}
		if !wake.Sleep(ctx, promotionPoll) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// switchPending says what the main site still waits for, or is nil once it alone votes and serves.
func (r *replica) switchPending(members membership.Members) error {
	g := r.group
	main, standbys := members.Split(members.MainSite())
	view := g.Roster.View()
	for _, m := range main {
		if _, reachable := g.ProfileOf(m.ID, view); !m.Voter && (reachable || len(standbys.Voters()) > 0) {
			return fmt.Errorf("%s does not vote yet", m.Name())
		}
	}
	leader, reachable := g.ProfileOf(g.Raft.LeaderID(), view)
	switch {
	case !reachable || !leader.Leading || !leader.Ready:
		return errors.New("no leader serves yet")
	case leader.Settled.Index != g.Machine.Settled().Index || !main.Has(leader.ID):
		return errors.New("the membership is still changing")
	case len(standbys.Voters()) > 0:
		return errors.New("the former main site still votes")
	}
	return nil
}

// Takeover describes a forced promotion.
type Takeover struct {
	// Nodes go on, from the log of Best. Left are the members that they leave behind.
	Nodes []string `json:"nodes"`
	Best  string   `json:"best"`
	Left  []string `json:"left"`
	// Newest is when the last entry of that log was made. What the main site confirmed later is lost.
	Newest time.Time `json:"newest,omitzero"`
	// LastContact is when Best last heard from the main site. It is zero if it has restarted since.
	LastContact time.Time `json:"lastContact,omitzero"`
}

// PlanTakeover says what TakeOver would do, or why it would refuse.
func (n *Node) PlanTakeover(ctx context.Context) (Takeover, error) { return n.takeOver(ctx, true) }

// TakeOver makes the standbys that answer a cluster of their own, because the main site is lost. It returns once they serve.
// Call it on a standby. It refuses while the main site answers, but cannot tell a lost site from one that is cut off.
func (n *Node) TakeOver(ctx context.Context) (Takeover, error) { return n.takeOver(ctx, false) }

func (n *Node) takeOver(ctx context.Context, dryRun bool) (described Takeover, err error) {
	r, err := n.member()
	if err != nil {
		return described, err
	}
	plan, err := site.Plan(ctx, r.group)
	if err != nil {
		return described, err
	}
	plan.DryRun = dryRun
	var holdings site.Holdings
	if plan.Founder.ID == n.self.ID {
		holdings = r.answerTakeover(plan)
	} else if holdings, err = plan.Ask(ctx, r.group); err != nil {
		return described, err
	}
	described = Takeover{
		Nodes: namesOf(plan.Members), Best: membership.NameOf(plan.Founder.ID), Left: namesOf(plan.Left),
		Newest: holdings.Newest, LastContact: holdings.LastContact,
	}
	if dryRun {
		return described, nil
	}
	for n.roster.Hurry(); n.replica.Load() == r; {
		if !wake.Sleep(ctx, promotionPoll) || n.ctx.Err() != nil {
			return described, cmp.Or(ctx.Err(), context.Cause(n.ctx))
		}
	}
	return described, n.awaitGeneration(ctx)
}

// awaitGeneration waits until the generation that the node has just entered serves.
func (n *Node) awaitGeneration(ctx context.Context) error {
	for {
		r, err := n.member()
		if err != nil {
			return err
		}
		if err = r.switchPending(r.group.Lineage.Latest().Members.Voting()); err == nil {
			return nil
		}
		if !wake.Sleep(ctx, promotionPoll) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func namesOf(members membership.Members) (names []string) {
	for _, m := range members {
		names = append(names, m.Name())
	}
	return names
}

// answerTakeover is the founder's part in a forced promotion. The node's own goroutine carries it out.
func (r *replica) answerTakeover(plan site.Takeover) site.Holdings {
	holdings := site.Survey(r.group)
	if !plan.DryRun {
		r.takeover.CompareAndSwap(nil, &plan)
		r.news.Raise()
	}
	return holdings
}

// Stranded is a message that only a superseded node holds.
type Stranded struct {
	// Queue is where it waits. A message for several subscriptions comes once for each, with the same id.
	Queue fsm.Declaration
	Ref   fsm.Ref
	// Payload is the message as it was sent, in the encoding of package message. Parts continue a large one's body.
	Payload []byte
	Parts   [][]byte
}

// Export visits the messages that wait on a stopped node which a forced promotion has left behind, and that the promoted
// site never got. The end of the node's log may hold sends that were never confirmed, and those are visited too.
func Export(dir string, visit func(*Stranded) error) error {
	return withDir(dir, func(d *datadir.Dir) error {
		return site.Export(d, func(s site.Stranded) error {
			return visit(&Stranded{Queue: s.Queue.Declaration, Ref: s.Ref, Payload: s.Parts[0], Parts: s.Parts[1:]})
		})
	})
}

// MakeStandby prepares such a node to join the promoted site as a standby. It moves the node's files to the folder that it returns.
func MakeStandby(dir string) (folder string, err error) {
	err = withDir(dir, func(d *datadir.Dir) error {
		folder, err = site.MakeStandby(d)
		return err
	})
	return folder, err
}
