// Package cluster replicates the broker's state over Raft. It forms the cluster, elects its leader,
// batches the leader's records, keeps the disk in step with the live data, and heals a damaged node.
//
// A program opens a Node, and runs one broker for each Term that AwaitTerm gives it.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
)

const (
	farewellTimeout = 3 * time.Second  // for the handover in Close
	closeTimeout    = 10 * time.Second // for a disk that may never answer
)

// Node is one member of a cluster, or a node on its way to becoming one.
type Node struct {
	config   Config
	logger   *slog.Logger
	self     link.Peer
	dir      *datadir.Dir
	endpoint *link.Endpoint
	roster   *roster.Roster
	admin    net.Listener
	meters   meters
	waiting  complaint

	ctx      context.Context //nolint:containedctx // It is the node's lifetime.
	cancel   context.CancelCauseFunc
	finished chan struct{}
	closeErr error

	applicant atomic.Pointer[roster.Applicant]
	replica   atomic.Pointer[replica] // nil until the node is a member
	terms     chan *Term              // offers the serving term for as long as it lasts
}

// Open starts a node. It returns once the data directory is read: the cluster forms in the background.
func Open(config Config) (*Node, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	if err := config.world.files.MakeDir(config.Dir); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	dir, err := datadir.Lock(config.world.files, config.Dir)
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, logger: config.Logger, dir: dir, finished: make(chan struct{}), terms: make(chan *Term)}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	if err := n.start(); err != nil {
		n.stop(err)
		_ = dir.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if n.endpoint, err = link.Listen(n.config.Listen, n.config.Secret, n.config.world.dial); err != nil {
		return fmt.Errorf("cluster address: %w", err)
	}
	if n.self.Address, err = n.config.advertised(n.endpoint.Addr()); err != nil {
		return err
	}
	if n.config.FreeSpaceReserve == 0 {
		n.config.FreeSpaceReserve = defaultReserve
		if space, err := n.dir.FS.Space(n.dir.Path); err == nil {
			n.config.FreeSpaceReserve = min(defaultReserve, space.Total/10)
		}
	}
	found, err := n.load()
	if err != nil {
		return err
	}
	n.roster = roster.New(n.endpoint, n.profile)
	n.admin = n.endpoint.Listener(link.Admin)
	go n.run(found)
	return nil
}

// holdings is what a node found in its directory: a state, or damage.
type holdings struct {
	state  *fsm.State
	damage error
}

func (n *Node) load() (*holdings, error) {
	record, err := n.dir.ReadRecord()
	name := roster.NameOf(record.ID)
	switch {
	case err != nil && !datadir.IsDamage(err):
		return nil, err
	case record.Removed:
		return nil, n.removedError()
	case record.ClusterID != "" && name != cmp.Or(n.config.Name, name):
		return nil, fmt.Errorf("%s belongs to node %s, not %s: use that --id, or another directory", n.dir.Path, name, n.config.Name)
	}
	if n.config.Name = cmp.Or(n.config.Name, name, defaultName); name != n.config.Name {
		record.ID = newID(n.config.Name)
	}
	var found holdings
	if err == nil {
		found.state, err = n.openDir(record)
	}
	if err != nil {
		if err := n.faceDamage(err); err != nil {
			return nil, err
		}
		// Whatever it promised under its old id may be forgotten, so it returns as a newcomer.
		found.damage, record.ID, record.Seed = err, newID(n.config.Name), false
	}
	n.self.ID = record.ID
	applicant := roster.Applicant{Profile: n.baseProfile(), Join: n.config.Join, Expect: n.config.Expect, Former: record.ClusterID}
	applicant.Seed, applicant.Damaged = record.Seed, found.damage != nil
	n.applicant.Store(&applicant)
	return &found, nil
}

func (n *Node) openDir(record stable.Record) (*fsm.State, error) {
	return n.dir.Open(record, journal.Options{
		CacheSize: n.config.CacheSize, SegmentSize: n.config.world.segmentSize, OnSync: n.meters.syncLatency.observe,
		Alone: len(n.config.Join) == 0,
	})
}

// faceDamage returns nil if the node can hope to heal.
func (n *Node) faceDamage(err error) error {
	if !datadir.IsDamage(err) {
		return err
	}
	if len(n.config.Join) == 0 {
		return fmt.Errorf("%w; without --join there is no node to heal from: %s", err, lastResort)
	}
	n.meters.repairs.Add(1)
	n.logger.Error("the data directory is damaged; this node neither votes nor leads until it has healed from the others", "damage", err)
	return nil
}

const lastResort = "'ferry verify' lists the damage, 'ferry recover' mends a directory that lost only its stable store, and 'ferry restore' starts again from a backup"

func (n *Node) removedError() error {
	return fmt.Errorf("%w; to add it again, empty %s", ErrRemoved, n.dir.Path)
}

func newID(name string) string { return name + roster.Separator + randomID() }

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

// run lives as long as the node, and cleans up after it.
func (n *Node) run(found *holdings) {
	defer close(n.finished)
	n.endpoint.Identify(n.self.ID, "")
	discovery, err := n.startDiscovery()
	if err == nil {
		err = n.takePart(found, discovery)
	}
	n.stop(err)
	if r := n.replica.Load(); r != nil {
		r.shutDown()
	}
	discovery.stop()
	n.roster.Wait()
	n.endpoint.Wait()
	n.closeErr = n.dir.Close()
}

func (n *Node) takePart(found *holdings, discovery *discovery) error {
	member := found.damage == nil && n.dir.Stable.Record().ClusterID != ""
	if !member {
		n.endpoint.Start()
		if err := n.form(found, discovery); err != nil {
			return err
		}
	}
	r, err := startReplica(n, found.state)
	if err != nil {
		return err
	}
	found.state = nil // A snapshot may replace it, and must then be able to free it.
	if member {
		n.endpoint.Start() // Only now, or the others would take the node for an empty one.
	}
	for n.roster.Hurry(); ; {
		view := discovery.update(r.members())
		if err := r.tend(view); err != nil {
			return err
		}
		if !n.awaitNews(r.reconfigured) {
			return nil
		}
	}
}

// awaitNews returns false once the node has stopped.
func (n *Node) awaitNews(also <-chan struct{}) bool {
	select {
	case <-n.roster.Changed():
	case <-also:
	case <-time.After(time.Second):
	case <-n.ctx.Done():
	}
	return n.ctx.Err() == nil
}

// stop ends the node, for the first reason given. Once it returns nothing more is sent, applied or confirmed.
// It never blocks, and may be called with any lock held.
func (n *Node) stop(reason error) {
	n.cancel(cmp.Or(reason, ErrClosed))
	if n.endpoint != nil {
		n.endpoint.Close()
	}
	if n.admin != nil {
		_ = n.admin.Close()
	}
}

// AwaitTerm waits until this node leads and its state is current. It fails once the node has stopped.
func (n *Node) AwaitTerm(ctx context.Context) (*Term, error) {
	for {
		select {
		case term := <-n.terms:
			if !term.ended() {
				return term, nil
			}
		case <-n.ctx.Done():
			return nil, context.Cause(n.ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Done is closed when the node has stopped. Close must still be called.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node stopped by itself. It is nil while the node runs, and if Close stopped it.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Close hands leadership over, stops the node and unlocks its directory.
func (n *Node) Close() error {
	if r := n.replica.Load(); r != nil && n.ctx.Err() == nil {
		r.retire()
	}
	n.stop(ErrClosed)
	select {
	case <-n.finished:
		if n.Err() != nil {
			return nil // Closing files after a failure would only repeat it.
		}
		return n.closeErr
	case <-time.After(closeTimeout):
		return errors.New("the node is stopped, but its disk does not answer")
	}
}

// Address returns the address at which the other members reach this node.
func (n *Node) Address() string { return n.self.Address }

// member returns the node's replica, if it has one and is running.
func (n *Node) member() (*replica, error) {
	if n.ctx.Err() != nil {
		return nil, context.Cause(n.ctx)
	}
	if r := n.replica.Load(); r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("%w: it is not in a cluster yet", ErrNotLeader)
}

// DialAdmin opens a stream to the AdminListener of the named member.
func (n *Node) DialAdmin(ctx context.Context, name string) (net.Conn, error) {
	r, err := n.member()
	if err != nil {
		return nil, err
	}
	m, err := r.memberNamed(name)
	if err != nil {
		return nil, err
	}
	conn, err := n.endpoint.Dial(ctx, n.roster.Locate(m.Peer), link.Admin)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// AdminListener accepts the streams that members open with DialAdmin, until the node stops.
func (n *Node) AdminListener() net.Listener { return n.admin }
