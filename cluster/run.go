package cluster

import (
	"context"
	"log/slog"
	"sync"

	"github.com/ferrymq/ferry/cluster/internal/formation"
	"github.com/ferrymq/ferry/cluster/internal/site"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
)

// run lives as long as the node, and cleans up after it.
func (n *Node) run() {
	defer close(n.finished)
	n.endpoint.Identify(n.self.ID, "")
	discovery, err := formation.Discover(n.self, n.entrant.Contacts(), n.endpoint, n.roster, n.logger)
	if err == nil {
		err = n.takePart(discovery)
	}
	n.stop(err)
	discovery.Stop()
	n.roster.Wait()
	n.endpoint.Wait()
	n.closeErr = n.dir.Close()
}

// takePart runs one replica for each generation that the node belongs to. That is one, unless a standby site is promoted by force.
func (n *Node) takePart(discovery *formation.Discovery) error {
	// A member answers only once it knows what to say, or the others would take it for an empty node.
	answer := sync.OnceFunc(n.endpoint.Start)
	if !n.entrant.IsMember() {
		answer()
		if err := n.entrant.Enter(n.ctx, discovery); err != nil {
			return err
		}
	}
	for state := n.entrant.TakeState(); ; {
		if err := site.Resume(n.dir); err != nil {
			return err
		}
		if record := n.dir.Stable.Record(); len(record.Successor) > 0 {
			n.standAside(record)
			for answer(); n.roster.AwaitNews(n.ctx, nil); {
				discovery.Update(n.ctx, record.Successor.Latest().Members)
			}
			return nil
		}
		ctx, stop := context.WithCancel(n.ctx)
		r := n.newReplica(ctx, state)
		if err := r.startRaft(ctx); err != nil {
			stop()
			return err
		}
		n.replica.Store(r)
		r.startJobs(ctx)
		answer()
		change, err := n.follow(r, discovery)
		if change == nil {
			n.stop(err)
		}
		stop()
		if r.shutDown(); n.Err() == nil {
			r.group.NoteApplied()
			r.witness.Save()
		}
		if change == nil {
			return err
		}
		if state, err = n.changeGeneration(r, change); err != nil {
			return err
		}
	}
}

// follow reviews the news of the others until the node stops, or must leave its generation.
func (n *Node) follow(r *replica, discovery *formation.Discovery) (site.Change, error) {
	g := r.group
	review := reviewer{replica: r, waiting: &n.waiting, listed: max(len(n.config.Join), n.config.Expect)}
	for n.roster.Hurry(); ; {
		view := discovery.Update(n.ctx, g.Raft.Members())
		if later := view.Newest(g.ClusterID); later.Generation() > g.Lineage.Generation() {
			return site.Yield(later), nil
		}
		if plan := r.takeover.Load(); plan != nil {
			n.logger.Warn("this site takes over by force", "nodes", plan.Members.Names(), "without", plan.Left.Names())
			return site.Found(plan.Members, g.EverApplied(), n.config.world.now()), nil
		}
		if err := review.run(n.ctx, view); err != nil || !n.roster.AwaitNews(n.ctx, r.news) {
			return nil, err
		}
	}
}

// changeGeneration opens the directory anew, as a restart would, because the stopped replica may have been anywhere in its work.
func (n *Node) changeGeneration(stopped *replica, change site.Change) (*fsm.State, error) {
	stopped.group.Machine.Drop()
	dir, state, err := n.dir.Reopen()
	if n.dir = dir; err != nil {
		return nil, err
	}
	return state, change(dir)
}

// standAside makes a superseded node tell all who ask which generation has taken over.
func (n *Node) standAside(record stable.Record) {
	profile := n.baseProfile()
	profile.ClusterID, profile.Lineage, profile.Role = record.ClusterID, record.Successor, string(RoleSuperseded)
	n.superseded.Store(&profile)
	n.replica.Store(nil)
	n.endpoint.Identify(n.self.ID, record.ClusterID)
	n.endpoint.SetGeneration(record.Successor.Generation())
	n.waiting.Set(site.Advice(record.Successor), n.logger, slog.LevelError)
	n.logger.Error("this node is superseded", "reason", n.waiting.String())
}
