// Package lead does what only a leader can: it serves terms, hands over, and changes the membership and the rules.
package lead

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/term"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

const (
	termRetry     = 50 * time.Millisecond
	handoverRetry = 250 * time.Millisecond
)

// Options is what a Leader needs beside its group.
type Options struct {
	// Solitary means that the node accepts no members.
	Solitary bool
	// FirstRules leaves a new cluster on the first rules, as an upgraded one is.
	FirstRules bool
	// Now returns the time of day.
	Now func() time.Time
	// Serve is given each term once it has begun, and returns when that has ended.
	Serve func(*term.Term)
}

// Leader turns Raft's leadership into terms. Every member has one, which waits while the node follows.
type Leader struct {
	group   *group.Group
	options Options
	ctx     context.Context //nolint:containedctx // Raft's answers outlast the callers that wait for them.

	term     atomic.Pointer[term.Term]      // from the proposal of its first batch to its end
	led      atomic.Uint64                  // the last Raft term in which one began
	entering atomic.Pointer[roster.Profile] // of the node that is being admitted
	changed  wake.Signal
	review   wake.Signal

	// turn is held to begin a term, to hand over and to change the membership, which exclude each other.
	turn chan struct{}
}

// New returns the leader of a group, which works until ctx ends.
func New(ctx context.Context, g *group.Group, options Options) *Leader {
	return &Leader{group: g, options: options, ctx: ctx, changed: wake.New(), review: wake.New(), turn: make(chan struct{}, 1)}
}

// inTurn runs work with the turn held, if this node leads. If ctx ends first, work still finishes
// in the background, because Raft's answers cannot be abandoned.
func (l *Leader) inTurn(ctx context.Context, work func() error) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
	result := make(chan error, 1)
	go func() {
		defer func() { <-l.turn }()
		if l.group.Leading() {
			result <- work()
		} else {
			result <- membership.ErrNotLeader
		}
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Wait waits, once the leader's context has ended, until nothing waits for Raft any more.
func (l *Leader) Wait() { l.turn <- struct{}{} }

// Term returns the term that accepts clients, or nil.
func (l *Leader) Term() *term.Term {
	if t := l.term.Load(); t != nil && t.Serving() {
		return t
	}
	return nil
}

// Serving reports whether a term accepts clients.
func (l *Leader) Serving() bool { return l.Term() != nil }

// Led returns the last Raft term that this node has served since it started, or 0.
func (l *Leader) Led() uint64 { return l.led.Load() }

// EndTerm ends any term at once. It never blocks.
func (l *Leader) EndTerm(reason string) {
	if t := l.term.Load(); t != nil {
		t.End(reason)
	}
}

// Reconsider says that the node's role, fitness or configuration has changed. It never blocks.
func (l *Leader) Reconsider() {
	if fault := l.group.Fitness.Fault(); fault != "" {
		l.EndTerm(fault)
	}
	l.changed.Raise()
}

// ServeTerms runs one term after the other.
func (l *Leader) ServeTerms(ctx context.Context) {
	for ctx.Err() == nil {
		switch {
		case l.group.Leading() && l.group.Fitness.Has(fitness.LacksBodies):
			_ = l.Handover(ctx, "") // If anyone else can lead.
			l.changed.Await(ctx, handoverRetry)
		case !l.group.Leading() || l.Obstacle() != "":
			l.changed.Await(ctx, raftx.Timeout)
		default:
			if l.serveTerm(ctx); l.group.Leading() {
				l.changed.Await(ctx, termRetry)
			}
		}
	}
}

func (l *Leader) serveTerm(ctx context.Context) {
	defer l.setTerm(nil)
	defer l.EndTerm("it did not begin")
	err := l.inTurn(ctx, l.begin)
	t := l.Term()
	if err != nil || t == nil {
		return
	}
	l.led.Store(t.Number())
	l.options.Serve(t)
	if ctx.Err() == nil && !l.group.Fitness.Has(fitness.Retiring) {
		l.group.Logger.Info("this node stops serving", "reason", context.Cause(t.Context()))
	}
}

func (l *Leader) setTerm(t *term.Term) {
	m := l.group.Machine
	m.Lock()
	defer m.Unlock()
	if l.term.Store(t); t == nil {
		m.Listen(nil)
	} else {
		m.Listen(t)
	}
}

// Obstacle says why a leader must not begin a term, or is empty.
func (l *Leader) Obstacle() string {
	if obstacle := l.group.Fitness.Obstacle(); obstacle != "" {
		return obstacle
	}
	record, settled := l.group.Dir.Stable.Record(), l.group.Machine.Settled()
	if voters := len(settled.Members.Voters()); record.Quota > 0 && (voters < record.Quota || settled.Index < record.Joined) {
		return fmt.Sprintf("%d of the %d expected nodes hold the restored data", voters, record.Quota)
	}
	return ""
}

// begin commits a term's first batch. Once that is applied, so is all that came before.
func (l *Leader) begin() error {
	if obstacle := l.Obstacle(); obstacle != "" {
		return errors.New(obstacle)
	}
	g := l.group
	t := term.New(l.ctx, g.Raft.Term(), term.Options{
		Machine: g.Machine, Propose: g.Raft.Propose, Now: l.options.Now, Latency: &g.Meters.CommitLatency,
		RoundTrip: g.Raft.RoundTrip, SyncTime: g.Meters.SyncLatency.Recent,
	})
	l.setTerm(t)
	first := fsm.NewBatch(t.Number(), 1, nil)
	if !l.options.FirstRules && !g.Raft.HasBatches() && len(l.lackingRules(fsm.NewestRules())) == 0 {
		first.Upgrade(fsm.NewestRules())
	}
	if err := g.Raft.Commit(first.Seal(l.options.Now().UnixMilli())); err != nil {
		return err
	}
	if !g.Leading() || l.Obstacle() != "" {
		return membership.ErrNotLeader
	}
	return nil
}

// windUp ends the term in good order, so that no acknowledgement is lost. The caller holds the turn.
func (l *Leader) windUp(reason string) {
	if t := l.Term(); t != nil {
		ctx, cancel := context.WithTimeout(l.ctx, raftx.Timeout)
		defer cancel()
		_ = t.Flush(ctx)
	}
	l.EndTerm(reason)
}
