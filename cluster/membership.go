package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

const (
	changeTimeout  = 10 * time.Second
	refreshTimeout = 500 * time.Millisecond
	upgradeSize    = 16 // of its record, at most
)

// admission is a leader's answer to a node that wants to join.
type admission struct {
	Refusal string `json:"refusal,omitempty"`
}

func (l *leadership) admit(applicant roster.Profile) admission {
	ctx, cancel := context.WithTimeout(l.ctx, changeTimeout)
	defer cancel()
	err := l.vet(ctx, applicant)
	if err == nil {
		err = l.steer(ctx, func() error {
			release, err := l.holdRules(applicant)
			defer release()
			if err != nil {
				return err
			}
			return l.add(applicant.Peer)
		})
	}
	if err != nil {
		return admission{Refusal: err.Error()}
	}
	return admission{}
}

func (l *leadership) vet(ctx context.Context, applicant roster.Profile) error {
	namesake, taken := l.members().ByName(roster.NameOf(applicant.ID))
	switch {
	case len(l.config.Join) == 0:
		return errors.New("it runs without --join, and so accepts no members")
	case !taken && len(l.members()) >= maxMembers:
		return fmt.Errorf("a cluster has at most %d nodes", maxMembers)
	case !l.answers(ctx, applicant.Peer):
		return fmt.Errorf("it cannot reach this node at %s; see --advertise", applicant.Address)
	case taken && namesake.ID != applicant.ID && (namesake.ID == l.self.ID || l.answers(ctx, namesake.Peer)):
		return fmt.Errorf("a running member is named %s already; give this node another --id", namesake.Name())
	}
	return nil
}

func (l *leadership) answers(ctx context.Context, peer link.Peer) bool {
	profile, err := l.roster.Ask(ctx, l.roster.Locate(peer).Address)
	return err == nil && profile.ID == peer.ID
}

// add makes a node a member without a vote, in place of any namesake.
func (l *leadership) add(peer link.Peer) error {
	namesake, taken := l.members().ByName(roster.NameOf(peer.ID))
	if namesake.ID == peer.ID {
		return nil
	}
	if taken {
		if err := l.raft.RemoveServer(raft.ServerID(namesake.ID), 0, changeTimeout).Error(); err != nil {
			return err
		}
	}
	err := l.configure(roster.Member{Peer: peer})
	if err == nil {
		l.logger.Info("a node has joined, and votes once it has caught up", "node", roster.NameOf(peer.ID), "replaced", taken)
	}
	return err
}

func (l *leadership) configure(m roster.Member) error {
	add := l.raft.AddNonvoter
	if m.Voter {
		add = l.raft.AddVoter
	}
	return add(raft.ServerID(m.ID), raft.ServerAddress(m.String()), 0, changeTimeout).Error()
}

// govern promotes newcomers and records new addresses.
func (l *leadership) govern(ctx context.Context) {
	for l.review.await(ctx, 0) {
		if _, due := l.nextChange(); due {
			_ = l.steer(ctx, l.makeChange) // The next review tries again.
		}
	}
}

func (l *leadership) nextChange() (roster.Member, bool) {
	view := l.roster.View()
	for _, m := range l.members() {
		profile, reachable := l.profileOf(m.ID, view)
		if wanted := (roster.Member{Peer: profile.Peer, Voter: m.Voter || profile.Current}); reachable && wanted != m {
			return wanted, true
		}
	}
	return roster.Member{}, false
}

func (l *leadership) makeChange() error {
	m, due := l.nextChange()
	if !due {
		return nil
	}
	promoted := m.Voter && !l.members().Votes(m.ID)
	err := l.configure(m)
	if err == nil && promoted {
		l.logger.Info("a node has caught up, and now votes", "node", m.Name())
	}
	return err
}

// freshView asks all nodes anew, for decisions that must not rest on old news.
func (r *replica) freshView() roster.View {
	ctx, cancel := context.WithTimeout(r.ctx, refreshTimeout)
	defer cancel()
	return r.roster.Refresh(ctx)
}

// withoutMember returns how many voters other than id are ready, and how many of them there are.
func (r *replica) withoutMember(id string) (ready, voters int) {
	view := r.freshView()
	for _, voter := range r.members().Voters() {
		if voter.ID != id {
			voters++
			if profile, reachable := r.profileOf(voter.ID, view); reachable && (profile.Ready || profile.Leading) {
				ready++
			}
		}
	}
	return ready, voters
}

// Remove takes a member out of the cluster, even the leader itself. The member stops when it learns of that.
// Call it on the leader.
func (n *Node) Remove(ctx context.Context, name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	return r.lead.steer(ctx, func() error { return r.lead.remove(name) })
}

func (l *leadership) remove(name string) error {
	m, err := l.memberNamed(name)
	if err != nil {
		return err
	}
	switch ready, voters := l.withoutMember(m.ID); {
	case voters == 0:
		return fmt.Errorf("%s is the only voter", name)
	case m.Voter && ready < roster.Majority(voters):
		return fmt.Errorf("without %s only %d of %d voters would be ready, which is no majority", name, ready, voters)
	}
	if m.ID == l.self.ID {
		l.windUp("it is being removed")
	}
	if err := l.raft.RemoveServer(raft.ServerID(m.ID), 0, changeTimeout).Error(); err != nil {
		return err
	}
	l.logger.Info("a node was removed", "node", name)
	return nil
}

// SafeToRestart returns nil if the cluster would go on serving without the named member, and else says why not.
func (n *Node) SafeToRestart(name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	m, err := r.memberNamed(name)
	if err != nil || !m.Voter {
		return err
	}
	switch ready, others := r.withoutMember(m.ID); {
	case others == 0:
		return fmt.Errorf("%s is the only voter, so the cluster stops with it", name)
	case ready < roster.Majority(others+1):
		return fmt.Errorf("without %s only %d of the %d voters would be ready, and the cluster needs %d", name, ready, others+1, roster.Majority(others+1))
	}
	return nil
}
