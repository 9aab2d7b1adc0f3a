package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/contacts"
	"github.com/ferrymq/ferry/cluster/internal/election"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/history"
	"github.com/ferrymq/ferry/cluster/internal/lead"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/machine"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/site"
	"github.com/ferrymq/ferry/cluster/internal/term"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/cluster/internal/upkeep"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

// replica wires together the parts that a node has once it is a member.
type replica struct {
	group     *group.Group
	leader    *lead.Leader
	elector   *election.Elector
	watchdog  *upkeep.Watchdog
	healer    *upkeep.Healer
	compactor *upkeep.Compactor
	catchUp   *upkeep.CatchUp
	tail      *upkeep.TailGuard
	witness   *upkeep.Witness
	recorder  *history.Recorder
	contacts  *contacts.Book

	news       wake.Signal                   // asks for a review before the roster has any
	takeover   atomic.Pointer[site.Takeover] // which this node is to found
	now        func() time.Time
	started    time.Time
	jobs       sync.WaitGroup
	warnings   atomic.Pointer[[]string]
	lastLeader atomic.Value // of string
}

func (n *Node) newReplica(ctx context.Context, state *fsm.State) *replica {
	record, w := n.dir.Stable.Record(), &n.config.world
	g := &group.Group{
		Self: n.self, ClusterID: record.ClusterID, Lineage: record.Lineage, Dir: n.dir, Endpoint: n.endpoint, Roster: n.roster,
		Logger: n.logger, Meters: &n.meters,
	}
	g.Fail = func(err error) {
		if !errors.Is(err, context.Canceled) { // That only says that the replica was stopped.
			n.stop(err)
		}
	}
	r := &replica{group: g, news: wake.New(), now: w.now, started: time.Now()}
	r.contacts = contacts.Open(n.dir.FS, n.dir.Path)
	r.recorder = history.Open(history.Options{
		FS: n.dir.FS, Dir: n.dir.Path, Cluster: record.ClusterID, Applied: n.dir.Snapshots.Current().Index,
		ReadPage: n.dir.Journal.ReadPage, Reserve: n.config.FreeSpaceReserve, Now: w.now, Logger: n.logger,
	})
	g.Fitness = fitness.New(r.fitnessChanged)
	g.Machine = machine.New(machine.Options{Snapshots: n.dir.Snapshots, Meters: g.Meters, History: r.recorder, Fail: g.Fail, Reconfigured: r.reconfigured},
		state, raftx.ConfigurationAt(n.dir.Journal, record.Joined))
	r.leader = lead.New(ctx, g, lead.Options{
		Solitary: len(n.config.Join) == 0, FirstRules: w.firstRules, Now: w.now,
		Serve: func(t *term.Term) { n.offer(&Term{t, r, n}) },
	})
	r.elector = election.New(n.self.ID, n.endpoint, g)
	r.watchdog = upkeep.NewWatchdog(g, n.config.FreeSpaceReserve, w.diskPatience)
	r.healer = upkeep.NewHealer(g, r.leader, w.scrubRest)
	r.compactor = upkeep.NewCompactor(g, r.watchdog, r.healer, w.snapshotEvery, w.trail)
	r.catchUp = upkeep.NewCatchUp(g, r.compactor, r.healer)
	r.tail = upkeep.NewTailGuard(g)
	r.witness = upkeep.NewWitness(g, r.tail)
	return r
}

// startRaft makes the replica answer the other members.
func (r *replica) startRaft(ctx context.Context) error {
	g := r.group
	err := g.Raft.Start(ctx, raftx.Options{
		ID: g.Self.ID, Dir: g.Dir, Endpoint: g.Endpoint, Machine: g.Machine, Fitness: g.Fitness, Logger: g.Logger,
		Locate: g.Roster.Locate, Fail: g.Fail,
		Hooks: raftx.Hooks{
			RoleChanged: r.roleChanged, LeaderSeen: r.leaderSeen, LeaderDisconnected: r.elector.LeaderLost,
			CaughtUp: r.tail.CaughtUp, Damaged: r.healer.Report, SendSnapshot: r.catchUp.Send,
		},
	})
	if err != nil {
		return err
	}
	r.tail.Expect(r.witness.Held(g.Self.ID))
	g.Endpoint.SetWitness(r.witness)
	g.Fitness.Set(fitness.Unchecked, g.Raft.Members().HasStandbys())
	g.Endpoint.SetGeneration(g.Lineage.Generation())
	g.Endpoint.Identify(g.Self.ID, g.ClusterID)
	g.Endpoint.Handle(link.Takeover, link.Answer(r.answerTakeover))
	g.Endpoint.Handle(link.Join, link.Answer(r.leader.Admit))
	g.Endpoint.Handle(link.Petition, link.Answer(r.leader.Grant))
	g.Endpoint.Handle(link.Snapshot, func(conn *link.Conn) { r.catchUp.Receive(ctx, conn) })
	g.Endpoint.Handle(history.LinkKind, r.recorder.Serve)
	g.Endpoint.Handle(link.Blobs, transfer.Source{Journal: g.Dir.Journal, Applied: g.EverApplied, Damaged: r.healer.Report}.Serve)
	return nil
}

func (r *replica) startJobs(ctx context.Context) {
	for _, job := range []func(context.Context){
		r.elector.Run, r.leader.ServeTerms, r.leader.Govern,
		r.compactor.Run, r.watchdog.WatchWrites, r.watchdog.WatchSpace, r.healer.Run, r.healer.Scrub, r.witness.Run,
		r.rememberContacts, r.recorder.Run, r.copyHistory,
	} {
		r.jobs.Go(func() { job(ctx) })
	}
}

// shutDown follows the end of the replica's context. Raft goes last, because it abandons those who still wait for its answers.
func (r *replica) shutDown() {
	endpoint := r.group.Endpoint
	endpoint.SetWitness(nil)
	for _, kind := range []link.Kind{link.Raft, link.Snapshot, link.Blobs, link.Join, link.Petition, history.LinkKind} {
		endpoint.Withdraw(kind)
	}
	r.jobs.Wait()
	endpoint.Withdraw(link.Ballot)
	r.leader.Wait()
	r.group.Raft.Shutdown()
	r.recorder.Close()
}

func (r *replica) fitnessChanged() {
	if r.group.Fitness.Has(fitness.DiskHung) {
		r.group.Endpoint.Sever(link.Raft)
		r.group.Endpoint.Sever(link.Snapshot)
	}
	r.leader.Reconsider()
}

func (r *replica) reconfigured() {
	r.news.Raise()
	r.group.Roster.Hurry()
	r.leader.Reconsider()
}

func (r *replica) roleChanged(role raftx.Role) {
	if role == raftx.Candidate {
		r.group.Meters.Elections.Add(1)
	}
	if role != raftx.Leader {
		r.leader.EndTerm("it lost its leadership")
	}
	r.leader.Reconsider()
}

func (r *replica) leaderSeen(id string, term uint64) {
	name := membership.NameOf(id)
	if leader := fmt.Sprint(name, " ", term); r.lastLeader.Swap(leader) != leader {
		r.group.Meters.LeaderChanges.Add(1)
		r.group.Logger.Info("the cluster has a leader", "leader", name, "term", term)
		r.group.Roster.Hurry()
	}
}

func (r *replica) copyHistory(ctx context.Context) {
	g := r.group
	r.recorder.Copy(ctx, g.Endpoint, func() ([]link.Peer, bool) {
		known := len(g.Raft.Members()) > 0 // Raft learns a snapshot's members only after the state has taken it.
		return g.Others(), known
	})
}
