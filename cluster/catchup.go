package cluster

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/fsm"
)

// catchUp serves a node that is behind the start of the leader's log. The follower copies the blobs that
// it lacks before Raft hears of the snapshot, so it can vote meanwhile, and keeps them if the transfer fails.
type catchUp struct {
	*replica
	turn sync.Mutex // one installation at a time

	mu        sync.Mutex
	term      uint64
	interrupt context.CancelFunc
}

func (c *catchUp) send(conn *link.Conn, term, index uint64, wanted func() bool) (transfer.Outcome, error) {
	defer c.log.Pin()()
	reader, err := c.dir.Snapshots.ReadIndex(index)
	if err != nil {
		c.healer.recognise(err)
		return transfer.Outcome{}, err
	}
	defer func() { _ = reader.Close() }()
	outcome, err := transfer.SendSnapshot(conn, transfer.Offer{Term: term, Snapshot: reader.Meta}, reader, wanted)
	c.healer.recognise(err)
	return outcome, err
}

func (c *catchUp) receive(conn *link.Conn) {
	if err := transfer.ReceiveSnapshot(c.ctx, conn, c.dir.Snapshots, c.install); err != nil && c.ctx.Err() == nil {
		c.logger.Warn("catching up was interrupted, and will resume", "error", err)
	}
}

// takeTurn interrupts the installation in progress, whose leader may be frozen, unless that is of a later term.
func (c *catchUp) takeTurn(term uint64, interrupt context.CancelFunc) (release func()) {
	c.mu.Lock()
	if term >= c.term {
		if c.interrupt != nil {
			c.interrupt()
		}
		c.term, c.interrupt = term, interrupt
	}
	c.mu.Unlock()
	c.turn.Lock()
	return c.turn.Unlock
}

func (c *catchUp) install(ctx context.Context, leaderID string, offer transfer.Offer, draft *snapshots.Draft) (transfer.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer c.takeTurn(offer.Term, cancel)()
	if outcome, moot := c.moot(offer); moot {
		return outcome, nil
	}
	c.logger.Info("catching up from a snapshot", "leader", roster.NameOf(leaderID), "index", offer.Snapshot.Index)
	defer c.log.Pin()()
	fetcher := transfer.Fetcher{Endpoint: c.endpoint, Journal: c.log.Journal}
	err := c.log.Missing(c.machine.applied.Load(), draft.Blobs, func(blobs []fsm.Blob) error {
		return fetcher.Fetch(ctx, c.sources(leaderID), blobs)
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return transfer.Outcome{}, err
	}
	return c.handToRaft(leaderID, offer, draft)
}

// moot answers a deposed leader, and one that offers what this node has. Raft would
// install that too, and drop the log after it, though a majority may count on those entries.
func (c *catchUp) moot(offer transfer.Offer) (transfer.Outcome, bool) {
	term, offered := c.raft.CurrentTerm(), offer.Snapshot
	if offer.Term < term {
		return transfer.Outcome{Term: term}, true
	}
	var entry raft.Log
	has := offered.Index <= max(c.dir.Snapshots.Current().Index, c.machine.applied.Load()) ||
		c.dir.Journal.GetLog(offered.Index, &entry) == nil && entry.Term == offered.Term && c.log.WaitSynced(c.ctx, offered.Index) == nil
	return transfer.Outcome{Term: term, Installed: has}, has
}

// sources puts the leader first. A newcomer has no configuration yet, and knows the others from the roster.
func (c *catchUp) sources(leaderID string) []link.Peer {
	var peers []link.Peer
	if m, found := c.members().ByID(leaderID); found {
		peers = append(peers, c.roster.Locate(m.Peer))
	}
	for _, other := range c.roster.View().Others(c.self.ID) {
		switch peer := c.roster.Locate(other.Peer); {
		case other.ClusterID != c.clusterID || slices.Contains(peers, peer):
		case other.ID == leaderID:
			peers = slices.Insert(peers, 0, peer)
		default:
			peers = append(peers, peer)
		}
	}
	return peers
}

func (c *catchUp) handToRaft(leaderID string, offer transfer.Offer, draft *snapshots.Draft) (transfer.Outcome, error) {
	c.compactor.exclusive.Lock()
	defer c.compactor.exclusive.Unlock()
	if outcome, moot := c.moot(offer); moot {
		return outcome, nil
	}
	defer c.dir.Snapshots.Stage(draft)()
	meta := offer.Snapshot
	reply, err := c.transport.Deliver(raft.RPC{Reader: new(bytes.Reader), Command: &raft.InstallSnapshotRequest{
		RPCHeader: rpc.Header(leaderID), SnapshotVersion: raft.SnapshotVersionMax, Term: offer.Term,
		LastLogIndex: meta.Index, LastLogTerm: meta.Term,
		Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex,
	}})
	response, answered := reply.(*raft.InstallSnapshotResponse)
	if err != nil || !answered {
		return transfer.Outcome{}, err
	}
	if response.Success {
		c.noteApplied() // With no log left, nothing else would show that the snapshot had gone missing.
		c.meters.snapshotsInstalled.Add(1)
	}
	return transfer.Outcome{Term: response.Term, Installed: response.Success}, nil
}
