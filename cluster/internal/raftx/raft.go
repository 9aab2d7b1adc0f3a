package raftx

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
)

const (
	// Timeout is that of Raft's elections and lease. It can be long, because package election replaces a leader quickly.
	Timeout = time.Second
	// ChangeTimeout bounds the wait for a change of the membership.
	ChangeTimeout = 10 * time.Second
)

// Options is what Raft works with.
type Options struct {
	ID       string
	Dir      *datadir.Dir
	Endpoint *link.Endpoint
	Machine  Machine
	Fitness  *fitness.Fitness
	Logger   *slog.Logger
	// Locate returns where a member is now, given where the configuration has it.
	Locate func(link.Peer) link.Peer
	// Fail stops the node. Nothing may leave it once that has returned.
	Fail  func(error)
	Hooks Hooks
}

// Hooks is how Raft tells the node what happens. All but SendSnapshot must return at once.
type Hooks struct {
	RoleChanged func(Role)
	LeaderSeen  func(id string, term uint64)
	// LeaderDisconnected means that the leader's last connection to this node has ended.
	LeaderDisconnected func()
	// CaughtUp means that this node has come to hold all that a leader held.
	CaughtUp func()
	// Damaged is told of an entry that is applied, and cannot be read any more.
	Damaged func(*journal.Damage)
	// SendSnapshot transfers the snapshot at index over conn for as long as wanted holds.
	SendSnapshot func(conn *link.Conn, term, index uint64, wanted func() bool) (transfer.Outcome, error)
}

// Role is a node's part in the present Raft term.
type Role raft.RaftState

// The roles.
const (
	Follower  = Role(raft.Follower)
	Candidate = Role(raft.Candidate)
	Leader    = Role(raft.Leader)
)

// Raft is one node's instance of Raft. Its zero value may be handed out, and used once Start has returned.
type Raft struct {
	instance  *raft.Raft
	transport *transport
	log       *logStore
	snapshots *snapshotStore
}

// Start runs Raft until ctx ends. Shutdown must follow that.
func (r *Raft) Start(ctx context.Context, o Options) (err error) {
	if r.log, err = newLogStore(ctx, &o); err != nil {
		return err
	}
	r.transport, r.snapshots = newTransport(ctx, &o, r.log), &snapshotStore{store: o.Dir.Snapshots}
	r.instance, err = raft.NewRaft(newConfig(o.ID, o.Logger), applier{r.log}, r.log,
		&stableStore{store: o.Dir.Stable, fail: o.Fail}, r.snapshots, r.transport)
	if err != nil {
		return fmt.Errorf("start Raft: %w", err)
	}
	r.log.instance.Store(r.instance)
	r.instance.RegisterObserver(raft.NewObserver(nil, false, o.Hooks.observe))
	r.transport.attach(r.instance)
	return nil
}

func newConfig(id string, logger *slog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(id)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = Timeout, Timeout, Timeout
	c.MaxAppendEntries = rpc.MaxEntries
	c.BatchApplyCh = true // so that proposing never blocks
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true
	c.NoLegacyTelemetry = true
	// Raft counts entries. The compactor counts bytes, and does this itself.
	c.SnapshotThreshold, c.TrailingLogs, c.SnapshotInterval = math.MaxUint64, math.MaxUint64, 24*time.Hour
	c.LogOutput, c.LogLevel = slog.NewLogLogger(logger.Handler(), slog.LevelDebug).Writer(), "off"
	if logger.Enabled(context.Background(), slog.LevelDebug) {
		c.LogLevel = "info"
	}
	return c
}

// observe runs on Raft's own goroutines.
func (h Hooks) observe(o *raft.Observation) bool {
	switch event := o.Data.(type) {
	case raft.RaftState:
		h.RoleChanged(Role(event))
	case raft.LeaderObservation:
		if event.LeaderID != "" {
			h.LeaderSeen(string(event.LeaderID), o.Raft.CurrentTerm())
		}
	}
	return false
}

// Shutdown abandons all who still wait for Raft's answers, so they must have finished.
func (r *Raft) Shutdown() { _ = r.instance.Shutdown().Error() }

// Role returns the node's role.
func (r *Raft) Role() Role { return Role(r.instance.State()) }

// Term returns the present Raft term.
func (r *Raft) Term() uint64 { return r.instance.CurrentTerm() }

// LeaderID returns the id of the leader, if one is known.
func (r *Raft) LeaderID() string {
	_, id := r.instance.LeaderWithID()
	return string(id)
}

// LastContact returns when a follower last heard from a leader.
func (r *Raft) LastContact() time.Time { return r.instance.LastContact() }

// LogEnd returns where the log ends, synced or not.
func (r *Raft) LogEnd() journal.Position { return r.log.end() }

// CommitIndex returns what Raft takes for committed. On a leader its own sync may still be due.
func (r *Raft) CommitIndex() uint64 { return r.instance.CommitIndex() }

// Members returns the latest configuration, committed or not.
func (r *Raft) Members() membership.Members {
	return membership.FromRaft(r.instance.GetConfiguration().Configuration())
}

// Campaign makes this node stand for election at once, with no pre-vote.
func (r *Raft) Campaign() error { return r.transport.campaign() }
