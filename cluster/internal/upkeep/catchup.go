package upkeep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

const turnPatience = 250 * time.Millisecond

// CatchUp serves a node that is behind the start of the leader's log. The follower copies the blobs that
// it lacks before Raft hears of the snapshot, so it can vote meanwhile, and keeps them if the transfer fails.
type CatchUp struct {
	group     *group.Group
	compactor *Compactor
	healer    *Healer
	turn      chan struct{} // one installation at a time

	mu        sync.Mutex
	term      uint64
	interrupt func()
}

// NewCatchUp returns both ends of a group's snapshot transfers.
func NewCatchUp(g *group.Group, compactor *Compactor, healer *Healer) *CatchUp {
	return &CatchUp{group: g, compactor: compactor, healer: healer, turn: make(chan struct{}, 1)}
}

// Send transfers the snapshot at index to a follower, for as long as wanted holds.
func (c *CatchUp) Send(conn *link.Conn, term, index uint64, wanted func() bool) (transfer.Outcome, error) {
	defer c.pin()()
	reader, err := c.group.Dir.Snapshots.ReadIndex(index)
	if err != nil {
		c.healer.recognise(err)
		return transfer.Outcome{}, err
	}
	defer func() { _ = reader.Close() }()
	outcome, err := transfer.SendSnapshot(conn, transfer.Offer{Term: term, Snapshot: reader.Meta}, reader, wanted)
	c.healer.recognise(err)
	return outcome, err
}

// pin keeps the snapshot's bodies for a follower, but not at any cost in disk. Without the pin the transfer may
// fail, and the next one then has less to fetch.
func (c *CatchUp) pin() (release func()) {
	log := c.group.Dir.Journal
	unpin, limit := log.Pin(), log.Stats().WrittenBytes+max(maxHeldLog, c.group.Machine.LiveBytes())
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer unpin()
		for wake.Sleep(ctx, compactInterval) {
			if log.Stats().WrittenBytes > limit || c.compactor.watchdog.IsFull() {
				return
			}
		}
	}()
	return cancel
}

// Receive takes a snapshot from a leader.
func (c *CatchUp) Receive(ctx context.Context, conn *link.Conn) {
	offer, err := transfer.ReceiveOffer(conn)
	if err != nil {
		return
	}
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	if !c.takeTurn(offer.Term, func() { cancel(); conn.Drop() }) {
		return
	}
	defer func() { <-c.turn }()
	if err := transfer.ReceiveSnapshot(attempt, conn, offer, c.group.Dir.Snapshots, c.install); err != nil && ctx.Err() == nil {
		c.group.Logger.Warn("catching up was interrupted, and will resume", "error", err)
	}
}

// takeTurn interrupts the installation in progress, whose leader may be frozen, unless that is of a later term.
// It gives up soon if that one is stuck on the disk, because the leader frees nothing while it waits.
func (c *CatchUp) takeTurn(term uint64, interrupt func()) bool {
	c.mu.Lock()
	if term >= c.term {
		if c.interrupt != nil {
			c.interrupt()
		}
		c.term, c.interrupt = term, interrupt
	}
	c.mu.Unlock()
	select {
	case c.turn <- struct{}{}:
		return true
	case <-time.After(turnPatience):
		return false
	}
}

func (c *CatchUp) install(ctx context.Context, leaderID string, offer transfer.Offer, draft *snapshots.Draft, progress func()) (transfer.Outcome, error) {
	if outcome, needless := c.group.Raft.Needless(offer); needless {
		return outcome, nil
	}
	c.group.Logger.Info("catching up from a snapshot", "leader", membership.NameOf(leaderID), "index", offer.Snapshot.Index)
	defer c.group.Dir.Journal.Pin()()
	fetcher := transfer.Fetcher{Endpoint: c.group.Endpoint, Journal: c.group.Dir.Journal, Progress: progress}
	needed := func(visit func(fsm.Blob)) error {
		return draft.Blobs(func(blob fsm.Blob) {
			progress()
			visit(blob)
		})
	}
	err := c.group.Dir.Journal.Missing(c.group.Machine.Applied(), needed, func(blobs []fsm.Blob) error {
		return fetcher.Fetch(ctx, c.sources(leaderID), blobs)
	})
	if err = errors.Join(err, ctx.Err()); err != nil {
		return transfer.Outcome{}, err
	}
	return c.handToRaft(leaderID, offer, draft)
}

// sources puts the leader first. A newcomer has no configuration yet, and knows the others from the roster.
func (c *CatchUp) sources(leaderID string) []link.Peer {
	var peers []link.Peer
	if m, found := c.group.Raft.Members().ByID(leaderID); found {
		peers = append(peers, c.group.Roster.Locate(m.Peer))
	}
	for _, other := range c.group.Roster.View().Others(c.group.Self.ID) {
		switch peer := c.group.Roster.Locate(other.Peer); {
		case other.ClusterID != c.group.ClusterID || slices.Contains(peers, peer):
		case other.ID == leaderID:
			peers = slices.Insert(peers, 0, peer)
		default:
			peers = append(peers, peer)
		}
	}
	return peers
}

func (c *CatchUp) handToRaft(leaderID string, offer transfer.Offer, draft *snapshots.Draft) (transfer.Outcome, error) {
	c.compactor.exclusive.Lock()
	defer c.compactor.exclusive.Unlock()
	if outcome, needless := c.group.Raft.Needless(offer); needless {
		return outcome, nil
	}
	outcome, err := c.group.Raft.InstallSnapshot(leaderID, offer, draft)
	if outcome.Installed {
		c.group.NoteApplied() // With no log left, nothing else would show that the snapshot had gone missing.
		c.group.Meters.SnapshotsInstalled.Add(1)
	}
	return outcome, err
}
