package formation

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	// despairAfter is how long a damaged node's case must look hopeless before it stops.
	despairAfter = time.Second
	// listenFor is how long it can take the members of a cluster to find a node at an address that they know.
	listenFor = 3 * time.Second
)

// Enter returns once the node is a member.
func (e *Entrant) Enter(ctx context.Context, d *Discovery) error {
	for start := time.Now(); ; {
		applicant := *e.applicant.Load()
		applicant.Listened = time.Since(start) >= listenFor
		plan := applicant.Plan(d.Update(ctx, nil))
		applicant.Proposal = plan.Proposal
		e.applicant.Store(&applicant)
		level := slog.LevelInfo
		switch plan.Step {
		case roster.Found:
			return e.found(plan.Founders, plan.Expect)
		case roster.Settle:
			return e.settle(plan.Other)
		case roster.Apply:
			plan.Reason = apply(ctx, d, applicant.Profile, plan.Other)
		case roster.Stuck:
			level = slog.LevelError
		case roster.Wait:
		}
		age := e.options.Waiting.Set(plan.Reason, e.options.Logger, level)
		if age == 0 {
			d.roster.Hurry()
		}
		if plan.Step == roster.Stuck && e.damage != nil && age >= despairAfter {
			wake.Sleep(ctx, 2*despairAfter) // Other damaged nodes must see this one, to stop as well.
			return fmt.Errorf("%w; it cannot be healed, because %s; %s", e.damage, plan.Reason, datadir.LastResort)
		}
		if !d.roster.AwaitNews(ctx, nil) {
			return context.Cause(ctx)
		}
	}
}

// apply asks a leader to let this node in, and says what is left to wait for.
func apply(ctx context.Context, d *Discovery, self, leader roster.Profile) string {
	ctx, cancel := context.WithTimeout(ctx, raftx.ChangeTimeout)
	defer cancel()
	var reply roster.Verdict
	name := membership.NameOf(leader.ID)
	if err := d.endpoint.Call(ctx, d.roster.Locate(leader.Peer), link.Join, self, &reply); err != nil {
		return "no answer from the leader, " + name
	}
	if reply.Refusal != "" {
		return fmt.Sprintf("%s does not let this node join: %s", name, reply.Refusal)
	}
	return name + " is adding this node"
}

// found starts a cluster by appending its configuration to the log, which is empty unless this is a seed.
func (e *Entrant) found(founders []link.Peer, expect int) error {
	var members membership.Members
	for _, peer := range founders {
		members = append(members, membership.Member{Peer: peer, Voter: true})
	}
	dir := e.options.Dir
	term, index, err := dir.LastEntry()
	if err != nil {
		return err
	}
	at := journal.Position{Index: index + 1, Term: max(term, dir.Stable.Record().Term) + 1}
	if err := raftx.Found(dir.Journal, at, members); err != nil {
		return err
	}
	return dir.Enrol(func(r *stable.Record) {
		if r.Seed {
			r.Quota = expect
		}
		r.ClusterID, r.Term, r.Joined, r.Seed = membership.RandomID(), at.Term, at.Index, false
		e.options.Logger.Info("founding a cluster", "cluster", r.ClusterID, "voters", len(founders))
	})
}

// settle makes this node a member of the cluster that lists it. Its log comes from the leader.
func (e *Entrant) settle(sponsor roster.Profile) (err error) {
	dir := e.options.Dir
	if e.damage != nil {
		if err := dir.SetAside(e.options.Reserve); err != nil {
			return fmt.Errorf("set the damaged files aside: %w", err)
		}
		e.options.Logger.Warn("the cluster has taken this node back; its damaged files are set aside until it has healed", "folder", datadir.AsideName)
		if e.state, err = dir.Open(stable.Record{ID: e.id, Standby: e.kept.Standby, Contacts: e.kept.Contacts}, e.options.Journal); err != nil {
			return err
		}
	}
	e.options.Logger.Info("joining a cluster", "cluster", sponsor.ClusterID)
	// The founder may die before it has replicated its first entry, and without that nobody else could be elected.
	founding := journal.Position{Term: 1, Index: 1}
	if sponsor.Settled.Index == founding.Index {
		if err := raftx.Found(dir.Journal, founding, sponsor.Settled.Members); err != nil {
			return err
		}
	}
	return dir.Enrol(func(r *stable.Record) {
		r.ClusterID, r.Joined, r.Quota = sponsor.ClusterID, sponsor.Settled.Index, sponsor.Quota
		r.Term, r.Lineage = max(r.Term, founding.Term), sponsor.Lineage
	})
}
