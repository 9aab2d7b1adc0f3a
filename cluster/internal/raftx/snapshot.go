package raftx

import (
	"bytes"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
)

// TakeSnapshot writes the state to a snapshot, unless nothing is new. It must not overlap InstallSnapshot.
func (r *Raft) TakeSnapshot() (taken bool, err error) {
	err = r.instance.Snapshot().Error()
	if errors.Is(err, raft.ErrNothingNewToSnapshot) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return false, nil
	}
	return err == nil, err
}

// Needless answers a deposed leader, and one that offers a snapshot of what this node has. Raft would
// install that too, and drop the log after it, though a majority may count on those entries.
func (r *Raft) Needless(offer transfer.Offer) (transfer.Outcome, bool) {
	term, offered, t := r.Term(), offer.Snapshot, r.transport
	if offer.Term < term {
		return transfer.Outcome{Term: term}, true
	}
	var entry raft.Log
	has := offered.Index <= max(t.Dir.Snapshots.Current().Index, t.Machine.Applied()) ||
		t.Dir.Journal.GetLog(offered.Index, &entry) == nil && entry.Term == offered.Term && r.log.WaitSynced(t.ctx, offered.Index) == nil
	return transfer.Outcome{Term: term, Installed: has}, has
}

// InstallSnapshot makes a sealed draft, whose bodies are in the journal, the node's state. It drops the whole log.
func (r *Raft) InstallSnapshot(leaderID string, offer transfer.Offer, draft *snapshots.Draft) (transfer.Outcome, error) {
	r.snapshots.staged.Store(draft)
	defer r.snapshots.staged.Store(nil)
	reply, err := r.transport.submit(installation(leaderID, offer))
	response, answered := reply.(*raft.InstallSnapshotResponse)
	if err != nil || !answered {
		return transfer.Outcome{}, err
	}
	return transfer.Outcome{Term: response.Term, Installed: response.Success}, nil
}

// installation is a leader's call without the snapshot's bytes, which Raft would copy on its main loop.
func installation(leaderID string, offer transfer.Offer) raft.RPC {
	meta := offer.Snapshot
	return raft.RPC{Reader: new(bytes.Reader), Command: &raft.InstallSnapshotRequest{
		RPCHeader: header(leaderID), SnapshotVersion: raft.SnapshotVersionMax, Term: offer.Term,
		LastLogIndex: meta.Index, LastLogTerm: meta.Term,
		Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex,
	}}
}

// Trim drops entries that a snapshot covers from the start of the log.
func (r *Raft) Trim(from, to uint64) error { return r.log.DeleteRange(from, to) }
