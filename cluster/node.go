// Package cluster replicates the broker's state over Raft. It forms the cluster, elects its leader,
// batches the leader's records, keeps the disk in step with the live data, and heals a damaged node.
//
// A program opens a Node, and runs one broker for each Term that AwaitTerm gives it.
//
// This package holds the API and the wiring. The work is done under internal, and docs/cluster.md maps those packages.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/formation"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/meters"
	"github.com/ferrymq/ferry/cluster/internal/roster"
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
	dir      *datadir.Dir // belongs to run, which may replace it
	endpoint *link.Endpoint
	roster   *roster.Roster
	admin    net.Listener
	meters   meters.Meters
	waiting  roster.Complaint

	ctx      context.Context //nolint:containedctx // It is the node's lifetime.
	cancel   context.CancelCauseFunc
	finished chan struct{}
	closeErr error

	entrant *formation.Entrant
	replica atomic.Pointer[replica] // nil until the node is a member
	// superseded is what the node says of itself once a forced promotion has left it behind.
	superseded atomic.Pointer[roster.Profile]
	terms      chan *Term // offers the serving term for as long as it lasts
}

// Open starts a node. It returns once the data directory is read: the cluster forms in the background.
func Open(config Config) (*Node, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	if err := config.world.volume.FS.MakeDir(config.Dir); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	dir, err := datadir.Lock(config.world.volume, config.Dir)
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
	c := &n.config
	if n.endpoint, err = link.Listen(c.Listen, c.Secret, c.world.network); err != nil {
		return fmt.Errorf("cluster address: %w", err)
	}
	if c.OtherSecret != "" {
		if err := n.endpoint.SetSecrets(c.Secret, c.OtherSecret); err != nil {
			return err
		}
	}
	if n.self.Address, err = c.advertised(n.endpoint.Addr()); err != nil {
		return err
	}
	if c.FreeSpaceReserve == 0 {
		c.FreeSpaceReserve = defaultReserve
		if space, err := n.dir.FS.Space(n.dir.Path); err == nil {
			c.FreeSpaceReserve = min(defaultReserve, space.Total/10)
		}
	}
	n.entrant, err = formation.Load(formation.Options{
		Name: c.Name, Join: c.Join, Expect: c.Expect, ExpectJoin: c.expectJoin, Dir: n.dir, Reserve: c.FreeSpaceReserve,
		Journal: journal.Options{
			CacheSize: c.CacheSize, SegmentSize: c.world.segmentSize, OnSync: n.meters.SyncLatency.Observe, Alone: len(c.Join) == 0,
		},
		Logger: n.logger, Meters: &n.meters, Waiting: &n.waiting,
	}, n.baseProfile())
	if err != nil {
		return err
	}
	n.self.ID, c.Name = n.entrant.ID(), membership.NameOf(n.entrant.ID())
	n.roster = roster.New(n.endpoint, n.profile)
	n.admin = n.endpoint.Listener(link.Admin)
	go n.run()
	return nil
}

// offer gives a term to all who await one, for as long as it lasts.
func (n *Node) offer(t *Term) {
	t.replica.tail.CaughtUp()
	t.replica.news.Raise()
	for {
		select {
		case n.terms <- t:
		case <-t.Done():
			return
		}
	}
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
			if !term.term.Ended() {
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
		ctx, cancel := context.WithTimeout(n.ctx, farewellTimeout)
		defer cancel()
		r.leader.Retire(ctx)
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
	if n.superseded.Load() != nil {
		return nil, fmt.Errorf("%w: %s", ErrNotLeader, n.waiting.String())
	}
	return nil, fmt.Errorf("%w: it is not in a cluster yet", ErrNotLeader)
}

// Digest returns a checksum of the state, equal on all replicas at equal index.
// It is zero and empty on a node that is not a running member.
func (n *Node) Digest() (index uint64, sum string) {
	r := n.replica.Load()
	if r == nil {
		return 0, ""
	}
	view, hash := r.group.Machine.View(), sha256.New()
	defer view.Release()
	if _, err := view.WriteTo(hash); err != nil || n.ctx.Err() != nil {
		return 0, ""
	}
	return view.Index(), hex.EncodeToString(hash.Sum(nil))
}
