package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/fsm"
)

const (
	termRetry    = 50 * time.Millisecond
	handoverPoll = 2 * time.Millisecond
)

// leadership turns Raft's leadership into terms, and makes the changes that only a leader can.
type leadership struct {
	*replica
	term     atomic.Pointer[Term]           // from the proposal of its first batch to its end
	led      atomic.Uint64                  // the last Raft term in which one began
	entering atomic.Pointer[roster.Profile] // of the node that is being admitted
	retiring atomic.Bool
	changed  signal
	review   signal

	// helm is held to begin a term, to hand over and to change the membership, which exclude each other.
	helm chan struct{}
}

func newLeadership(r *replica) *leadership {
	return &leadership{replica: r, changed: newSignal(), review: newSignal(), helm: make(chan struct{}, 1)}
}

// steer runs work with the helm held. If ctx ends first, work still finishes in the background,
// because Raft's answers cannot be abandoned.
func (l *leadership) steer(ctx context.Context, work func() error) error {
	select {
	case l.helm <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
	result := make(chan error, 1)
	go func() {
		defer func() { <-l.helm }()
		if l.leading() {
			result <- work()
		} else {
			result <- ErrNotLeader
		}
	}()
	select {
	case err := <-result:
		if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) {
			return fmt.Errorf("%w any more", ErrNotLeader)
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serving returns the term that accepts clients, or nil.
func (l *leadership) serving() *Term {
	if t := l.term.Load(); t != nil && !t.ended() {
		select {
		case <-t.begun:
			return t
		default:
		}
	}
	return nil
}

func (l *leadership) endTerm(reason string) {
	if t := l.term.Load(); t != nil {
		t.end(reason)
	}
}

// serve runs one term after the other.
func (l *leadership) serve(ctx context.Context) {
	for ctx.Err() == nil {
		if !l.leading() || l.obstacle() != "" {
			l.changed.await(ctx, raftTimeout)
			continue
		}
		if l.steer(ctx, l.begin) == nil {
			l.offer(ctx)
		}
		l.endTerm("it did not begin")
		l.term.Store(nil)
		if l.leading() {
			l.changed.await(ctx, termRetry)
		}
	}
}

// obstacle says why a leader must not serve.
func (l *leadership) obstacle() string {
	record, settled := l.dir.Stable.Record(), l.machine.settled.Load()
	switch voters := len(settled.Members.Voters()); {
	case l.retiring.Load():
		return "it is shutting down"
	case l.transport.Muted():
		return "its disk does not answer"
	case l.healer.lacking.Load():
		return "it lacks stored messages"
	case record.Quota > 0 && (voters < record.Quota || settled.Index < record.Joined):
		return fmt.Sprintf("%d of the %d expected nodes hold the restored data", voters, record.Quota)
	}
	return ""
}

// begin commits a term's first batch. Once that is applied, so is all that came before.
func (l *leadership) begin() error {
	if obstacle := l.obstacle(); obstacle != "" {
		return errors.New(obstacle)
	}
	t := newTerm(l.replica, l.raft.CurrentTerm())
	l.term.Store(t)
	first := fsm.NewBatch(t.number, 1, nil)
	if l.isNew() && len(l.lackingRules(fsm.Rules)) == 0 {
		first.Upgrade(fsm.Rules)
	}
	if err := l.raft.Apply(first.Seal(l.config.world.now().UnixMilli()), 0).Error(); err != nil {
		return err
	}
	if !l.leading() || l.obstacle() != "" {
		return ErrNotLeader
	}
	return nil
}

func (l *leadership) offer(ctx context.Context) {
	t := l.serving()
	if t == nil {
		return
	}
	l.led.Store(t.number)
	l.reconfigured.raise()
	for {
		select {
		case l.terms <- t:
		case <-t.Done():
			if ctx.Err() == nil && !l.retiring.Load() {
				l.logger.Info("this node stops serving", "reason", context.Cause(t.ctx))
			}
			return
		}
	}
}

// windUp ends the term in good order. The caller holds the helm.
func (l *leadership) windUp(reason string) {
	if t := l.serving(); t != nil {
		t.flush(l.ctx)
	}
	l.endTerm(reason)
}

// Handover passes leadership to the named member, or to the fittest if the name is empty.
// It returns once that member leads. Call it on the leader.
func (n *Node) Handover(ctx context.Context, name string) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	return r.lead.steer(ctx, func() error { return r.lead.handOver(name) })
}

func (l *leadership) handOver(name string) error {
	if name == l.config.Name {
		return nil
	}
	heir, err := l.chooseHeir(name)
	if err != nil {
		return err
	}
	l.windUp("it hands over to " + heir.Name())
	err = l.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.String())).Error()
	if err != nil {
		return fmt.Errorf("hand over to %s: %w", heir.Name(), err)
	}
	// The heir may still need this node's vote.
	ctx, cancel := context.WithTimeout(l.ctx, raftTimeout)
	defer cancel()
	for l.leaderID() == "" && sleep(ctx, handoverPoll) { //nolint:revive // All the work is in the condition.
	}
	if l.leaderID() != heir.ID {
		return fmt.Errorf("%s did not win the election", heir.Name())
	}
	return nil
}

func (l *leadership) chooseHeir(name string) (heir roster.Member, err error) {
	candidates := l.members()
	if name != "" {
		m, err := l.memberNamed(name)
		if err != nil {
			return heir, err
		}
		candidates = roster.Members{m}
	}
	fit := func(view roster.View) bool {
		for _, m := range candidates {
			s := view.Of(m.ID)
			if m.Voter && m.ID != l.self.ID && s.Reachable && s.Profile.Ready &&
				(heir.ID == "" || l.transport.Match(m.ID) > l.transport.Match(heir.ID)) {
				heir = m
			}
		}
		return heir.ID != ""
	}
	switch {
	case fit(l.freshView()):
		return heir, nil
	case name != "":
		return heir, fmt.Errorf("%s cannot lead: it is not a reachable voter that has caught up", name)
	}
	return heir, errors.New("no other voter is reachable and caught up")
}

// retire is the orderly part of Close.
func (r *replica) retire() {
	r.lead.retiring.Store(true)
	ctx, cancel := context.WithTimeout(r.ctx, farewellTimeout)
	defer cancel()
	_ = r.lead.steer(ctx, func() error { // Failing that, the others elect a leader once this node is gone.
		r.lead.windUp("it shuts down")
		return r.lead.handOver("")
	})
}
