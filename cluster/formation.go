package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// despairAfter is how long a damaged node's case must look hopeless before it stops.
const despairAfter = time.Second

// form returns once the node is a member.
func (n *Node) form(found *holdings, discovery *discovery) error {
	for {
		applicant := *n.applicant.Load()
		plan := applicant.Plan(discovery.update(nil))
		applicant.Proposal = plan.Proposal
		n.applicant.Store(&applicant)
		level := slog.LevelInfo
		switch plan.Step {
		case roster.Found:
			return n.found(plan.Founders)
		case roster.Settle:
			return n.settle(plan.Other, found)
		case roster.Apply:
			plan.Reason = n.apply(applicant.Profile, plan.Other)
		case roster.Stuck:
			level = slog.LevelError
		case roster.Wait:
		}
		age := n.waiting.set(plan.Reason, n.logger, level)
		if age == 0 {
			n.roster.Hurry()
		}
		if plan.Step == roster.Stuck && found.damage != nil && age >= despairAfter {
			sleep(n.ctx, 2*despairAfter) // Other damaged nodes must see this one, to stop as well.
			return fmt.Errorf("%w; it cannot be healed, because %s; %s", found.damage, plan.Reason, lastResort)
		}
		if !n.awaitNews(nil) {
			return context.Cause(n.ctx)
		}
	}
}

// apply asks a leader to let this node in, and says what is left to wait for.
func (n *Node) apply(self, leader roster.Profile) string {
	ctx, cancel := context.WithTimeout(n.ctx, changeTimeout)
	defer cancel()
	var reply admission
	name := roster.NameOf(leader.ID)
	if err := n.endpoint.Call(ctx, n.roster.Locate(leader.Peer), link.Join, self, &reply); err != nil {
		return "no answer from the leader, " + name
	}
	if reply.Refusal != "" {
		return fmt.Sprintf("%s does not let this node join: %s", name, reply.Refusal)
	}
	return name + " is adding this node"
}

// found starts a cluster by appending its configuration to the log, which is empty unless this is a seed.
func (n *Node) found(founders []link.Peer) error {
	var configuration raft.Configuration
	for _, peer := range founders {
		configuration.Servers = append(configuration.Servers,
			raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(peer.ID), Address: raft.ServerAddress(peer.String())})
	}
	term, index, err := n.dir.LastEntry()
	if err != nil {
		return err
	}
	entry := &raft.Log{
		Index: index + 1, Term: max(term, n.dir.Stable.Record().Term) + 1,
		Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration),
	}
	if err := n.dir.Journal.StoreLog(entry); err != nil {
		return err
	}
	return n.enrol(func(r *stable.Record) {
		if r.Seed {
			r.Quota = n.config.Expect
		}
		r.ClusterID, r.Term, r.Joined, r.Seed = randomID(), entry.Term, entry.Index, false
		n.logger.Info("founding a cluster", "cluster", r.ClusterID, "voters", len(founders))
	})
}

// settle makes this node a member of the cluster that lists it. Its log then comes from the leader.
func (n *Node) settle(sponsor roster.Profile, found *holdings) (err error) {
	if found.damage != nil {
		if err := n.dir.SetAside(n.config.FreeSpaceReserve); err != nil {
			return fmt.Errorf("set the damaged files aside: %w", err)
		}
		n.logger.Warn("the cluster has taken this node back; its damaged files are set aside until it has healed", "folder", datadir.AsideName)
		if found.state, err = n.openDir(stable.Record{ID: n.self.ID}); err != nil {
			return err
		}
	}
	n.logger.Info("joining a cluster", "cluster", sponsor.ClusterID)
	return n.enrol(func(r *stable.Record) {
		r.ClusterID, r.Joined, r.Quota = sponsor.ClusterID, sponsor.Settled.Index, sponsor.Quota
	})
}

func (n *Node) enrol(change func(*stable.Record)) error {
	// A torn write from before this membership cannot have been confirmed in it.
	if n.dir.Recovery.MayLack {
		if err := n.dir.Journal.CaughtUp(); err != nil {
			return err
		}
		n.dir.Recovery.MayLack = false
	}
	return n.dir.Stable.Update(change)
}
