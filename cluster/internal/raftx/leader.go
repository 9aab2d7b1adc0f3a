package raftx

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Propose appends a batch and does not wait. It fails only with the leadership.
func (r *Raft) Propose(batch []byte) { r.instance.Apply(batch, 0) }

// Commit appends a batch, and waits until it is applied.
func (r *Raft) Commit(batch []byte) error { return outcome(r.instance.Apply(batch, 0)) }

// Barrier waits until the whole log is applied.
func (r *Raft) Barrier() error { return outcome(r.instance.Barrier(ChangeTimeout)) }

// Configure adds a member, gives it a vote or records its address. It takes no vote away.
func (r *Raft) Configure(m membership.Member) error {
	add, server := r.instance.AddNonvoter, m.Server()
	if m.Voter {
		add = r.instance.AddVoter
	}
	return outcome(add(server.ID, server.Address, 0, ChangeTimeout))
}

// Demote takes a member's vote away.
func (r *Raft) Demote(id string) error {
	return outcome(r.instance.DemoteVoter(raft.ServerID(id), 0, ChangeTimeout))
}

// Remove takes a member out of the configuration.
func (r *Raft) Remove(id string) error {
	return outcome(r.instance.RemoveServer(raft.ServerID(id), 0, ChangeTimeout))
}

// Urge tells a voter, which must have the whole log, to campaign at once. Raft's own transfer is not used: it refuses
// all entries while it waits for the heir, and can wait for ever for one whose disk hangs.
func (r *Raft) Urge(heir link.Peer) error {
	return r.transport.TimeoutNow(raft.ServerID(heir.ID), raft.ServerAddress(heir.String()), nil, nil)
}

func outcome(future raft.Future) error {
	err := future.Error()
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) {
		return fmt.Errorf("%w any more", membership.ErrNotLeader)
	}
	return err
}

// HasBatches reports whether any leader has proposed a batch yet.
func (r *Raft) HasBatches() bool {
	var entry raft.Log
	for index := uint64(1); index <= r.LogEnd().Index; index++ {
		if r.log.Journal.GetLog(index, &entry) != nil || entry.Type == raft.LogCommand {
			return true
		}
	}
	return false
}
