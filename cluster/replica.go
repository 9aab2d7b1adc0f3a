package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/election"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/fsm"
)

// Raft's own timeouts can be long, because the elector is what replaces a leader quickly.
const raftTimeout = time.Second

// replica is the part of a node that exists once it is a member: Raft, and the jobs around it.
type replica struct {
	*Node
	clusterID string
	raft      *raft.Raft
	transport *rpc.Transport
	log       *logStore
	machine   *machine
	elector   *election.Elector
	compactor *compactor
	healer    *healer
	doubt     *doubt
	catchUp   *catchUp
	watchdog  *watchdog
	lead      *leadership
	tending   tending

	reconfigured signal
	jobs         sync.WaitGroup
	lastLeader   atomic.Value // of string
}

func startReplica(n *Node, state *fsm.State) (*replica, error) {
	r := &replica{Node: n, clusterID: n.dir.Stable.Record().ClusterID, reconfigured: newSignal()}
	r.machine = newMachine(r, state)
	r.compactor, r.healer, r.doubt = newCompactor(r), newHealer(r), newDoubt(r)
	r.catchUp, r.watchdog, r.lead = &catchUp{replica: r}, &watchdog{replica: r}, newLeadership(r)
	var err error
	if r.log, err = newLogStore(r); err != nil {
		return nil, err
	}
	r.transport = rpc.New(n.ctx, n.self.ID, n.endpoint, host{r})
	r.elector = election.New(n.self.ID, n.endpoint, host{r})
	r.raft, err = raft.NewRaft(r.raftConfig(), r.machine, r.log, n.dir.Stable.ForRaft(n.stop), n.dir.Snapshots.ForRaft(n.stop), r.transport)
	if err != nil {
		return nil, fmt.Errorf("start Raft: %w", err)
	}
	r.raft.RegisterObserver(raft.NewObserver(nil, false, r.observe))
	r.transport.Attach(r.raft)
	r.watchdog.measureSpace()

	n.endpoint.Identify(n.self.ID, r.clusterID)
	n.endpoint.Handle(link.Join, link.Answer(r.lead.admit))
	n.endpoint.Handle(link.Snapshot, r.catchUp.receive)
	n.endpoint.Handle(link.Blobs, transfer.Source{Journal: n.dir.Journal, Applied: r.everApplied, Damaged: r.healer.report}.Serve)
	n.replica.Store(r)
	for _, job := range []func(context.Context){
		r.elector.Run, r.lead.serve, r.lead.govern, r.compactor.run, r.watchdog.run, r.healer.run, r.healer.scrub,
	} {
		r.jobs.Go(func() { job(n.ctx) })
	}
	return r, nil
}

func (r *replica) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(r.self.ID)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	c.MaxAppendEntries = rpc.MaxEntries
	c.BatchApplyCh = true // so that proposing never blocks
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true
	c.NoLegacyTelemetry = true
	// Raft counts entries. The compactor counts bytes, and does this itself.
	c.SnapshotThreshold, c.TrailingLogs, c.SnapshotInterval = math.MaxUint64, math.MaxUint64, 24*time.Hour
	c.LogOutput, c.LogLevel = slog.NewLogLogger(r.logger.Handler(), slog.LevelDebug).Writer(), "off"
	if r.logger.Enabled(r.ctx, slog.LevelDebug) {
		c.LogLevel = "info"
	}
	return c
}

// observe runs on Raft's own goroutines, and must not block.
func (r *replica) observe(o *raft.Observation) bool {
	switch event := o.Data.(type) {
	case raft.RaftState:
		if event == raft.Candidate {
			r.meters.elections.Add(1)
		}
		if event != raft.Leader {
			r.lead.endTerm("it lost its leadership")
		}
		r.lead.changed.raise()
	case raft.LeaderObservation:
		name, term := roster.NameOf(string(event.LeaderID)), o.Raft.CurrentTerm()
		if leader := fmt.Sprint(name, " ", term); name != "" && r.lastLeader.Swap(leader) != leader {
			r.meters.leaderChanges.Add(1)
			r.logger.Info("the cluster has a leader", "leader", name, "term", term)
			r.roster.Hurry()
		}
	}
	return false
}

// shutDown follows Node.stop. Raft goes last, because it abandons those who still wait for its answers.
func (r *replica) shutDown() {
	r.jobs.Wait()
	r.lead.helm <- struct{}{}
	_ = r.raft.Shutdown().Error()
	if r.Err() == nil {
		r.noteApplied()
	}
}

// noteApplied lets the next start notice files that have been cut short. Nothing depends on its success.
func (r *replica) noteApplied() {
	_ = r.dir.Stable.Update(func(record *stable.Record) { record.Applied = max(record.Applied, r.machine.applied.Load()) })
}

// everApplied includes earlier runs. After a restart nothing is applied until there
// is a leader, whose election may wait for a node that needs blobs from this one.
func (r *replica) everApplied() uint64 {
	return max(r.machine.applied.Load(), r.dir.Stable.Record().Applied)
}

func (r *replica) remember(change func(*stable.Record)) {
	if err := r.dir.Stable.Update(change); err != nil {
		r.stop(err)
	}
}

// members returns the latest configuration, committed or not.
func (r *replica) members() roster.Members {
	return roster.MembersOf(r.raft.GetConfiguration().Configuration())
}

func (r *replica) memberNamed(name string) (roster.Member, error) {
	m, found := r.members().ByName(name)
	if !found {
		return m, fmt.Errorf("%w: %q", ErrUnknownMember, name)
	}
	return m, nil
}

// others returns where the other members are, or only those that vote.
func (r *replica) others(votersOnly bool) []link.Peer {
	var peers []link.Peer
	for _, m := range r.members() {
		if m.ID != r.self.ID && (m.Voter || !votersOnly) {
			peers = append(peers, r.roster.Locate(m.Peer))
		}
	}
	return peers
}

func (r *replica) leaderID() string {
	_, id := r.raft.LeaderWithID()
	return string(id)
}

func (r *replica) leading() bool { return r.raft.State() == raft.Leader }

// host is a replica as the transport and the elector see it.
type host struct{ *replica }

func (h host) Locate(peer link.Peer) link.Peer { return h.roster.Locate(peer) }
func (h host) OtherVoters() []link.Peer        { return h.others(true) }
func (h host) Synced() uint64                  { return h.log.Synced() }
func (h host) SnapshotIndex() uint64           { return h.dir.Snapshots.Current().Index }
func (h host) LogEnd() rpc.Position            { return h.log.end() }
func (h host) Campaign() error                 { return h.transport.Campaign() }

func (h host) AwaitSynced(index uint64) error {
	if h.log.Synced() >= index {
		return nil
	}
	// The entries may be truncated meanwhile, and then never are.
	ctx, cancel := context.WithTimeout(h.ctx, changeTimeout)
	defer cancel()
	return h.log.WaitSynced(ctx, index)
}

func (h host) MayVoteFor(candidate rpc.Position) bool {
	return !h.transport.Muted() && !h.healer.lacking.Load() && h.doubt.allows(candidate)
}

func (h host) MayLead() bool { return !h.lead.retiring.Load() && h.MayVoteFor(h.log.end()) }

func (h host) Disconnected(id string) {
	if id == h.leaderID() {
		h.elector.LeaderLost()
	}
}

func (h host) Standing() election.Standing {
	return election.Standing{
		Term: h.raft.CurrentTerm(), Log: h.log.end(), LastContact: h.raft.LastContact(),
		Leading:  h.leading() && !h.transport.Muted(),
		Eligible: h.MayLead() && h.members().Votes(h.self.ID),
	}
}

func (h host) SendSnapshot(conn *link.Conn, request *raft.InstallSnapshotRequest, wanted func() bool) (raft.InstallSnapshotResponse, error) {
	outcome, err := h.catchUp.send(conn, request.Term, request.LastLogIndex, wanted)
	return raft.InstallSnapshotResponse{Term: outcome.Term, Success: outcome.Installed}, err
}
