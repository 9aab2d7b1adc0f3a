package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
	"github.com/ferrymq/ferry/transport/bridge"
)

// The bounds on progress, in virtual time.
const (
	serviceBound  = 20 * time.Second // for a send to be confirmed, while a majority is sound
	recoveryBound = 60 * time.Second // for all else
	poll          = 100 * time.Millisecond
)

var clientMachine = netip.MustParseAddr("127.0.9.1")

// world is the machines of one run. It exists only inside a synctest bubble.
type world struct {
	shape
	network   *memnet.Network
	near, far *group // far is beyond the bridge, if there is one
	nodes     []*node
	processes sync.WaitGroup
	history   *history.Recorder
	moments   moments

	clockJumped atomic.Bool

	// ctx ends with the first failure, after which nothing waits any more.
	ctx  context.Context //nolint:containedctx // It is the run's lifetime.
	fail context.CancelCauseFunc
}

// group is the nodes of one cluster.
type group struct {
	*world
	members  []*node
	join     []string
	settings broker.Config
	bridges  []bridge.Config
}

func newWorld(s shape, recorder *history.Recorder) *world {
	w := &world{shape: s, network: memnet.New(s.latency), history: recorder}
	w.ctx, w.fail = context.WithCancelCause(context.Background())
	w.moments.waiting = map[moment][]chan *node{}
	recorder.Watch = w.moments.readHistory
	w.near = w.newGroup("n", 1)
	if slices.Contains(s.flows, traffic.Bridged) {
		w.far = w.newGroup("f", 2)
		b := bridge.Config{Name: "far", URL: "masterslave:(tcp://" + strings.Join(w.far.clientAddresses(), ",tcp://") + ")", Options: bridge.DefaultOptions()}
		b.Static = []message.Destination{{Kind: message.Queue, Name: traffic.BridgedQueue}}
		w.near.bridges = []bridge.Config{b}
	}
	return w
}

func (w *world) newGroup(prefix string, subnet byte) *group {
	g := &group{world: w, settings: broker.DefaultConfig()}
	g.settings.Name = prefix
	traffic.Configure(&g.settings)
	if w.keepsHistory > 0 {
		g.settings.Policies = append(g.settings.Policies, broker.Policy{Match: message.Destination{Kind: message.Queue, Name: ">"}, History: w.keepsHistory})
	}
	for i := range w.voters + w.standbys {
		n := &node{
			group: g, name: fmt.Sprint(prefix, i+1), address: netip.AddrFrom4([4]byte{127, 0, subnet, byte(i + 1)}),
			disk: memdisk.New(w.syncTime),
		}
		n.standby.Store(i >= w.voters)
		g.members, w.nodes = append(g.members, n), append(w.nodes, n)
		if w.voters+w.standbys > 1 && (i == 0 || !w.shortJoin) {
			g.join = append(g.join, n.linkAddress())
		}
	}
	return g
}

// close returns once no goroutine is left that has anything to do with the world.
func (w *world) close() {
	for _, n := range w.nodes {
		n.kill()
	}
	w.processes.Wait()
	time.Sleep(time.Minute) // Gossip's probes run out.
}

func (w *world) notef(format string, args ...any) {
	w.history.Record(history.Event{Kind: history.Note, Text: fmt.Sprintf(format, args...)})
}

// sleep reports whether the run goes on.
func (w *world) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-w.ctx.Done():
	}
	return w.ctx.Err() == nil
}

// within returns the check's error if it does not pass within the bound.
func (w *world) within(bound time.Duration, check func() error) error {
	for deadline := time.Now().Add(bound); ; {
		for _, n := range w.nodes {
			if status := n.exitStatus(); status != nil && !n.claimed.Load() {
				w.fail(fmt.Errorf("%s has stopped by itself: %w", n.name, status))
			}
		}
		if err := check(); err == nil || time.Now().After(deadline) || !w.sleep(poll) {
			return err
		}
	}
}

// eventually fails the run unless the check comes to pass.
func (w *world) eventually(check func() error) {
	if err := w.within(recoveryBound, check); err != nil {
		w.fail(fmt.Errorf("no progress within %v: %w", recoveryBound, err))
	}
}

var errNoLeader = errors.New("no node serves")

func (w *world) groups() []*group {
	if w.far == nil {
		return []*group{w.near}
	}
	return []*group{w.near, w.far}
}

// awaitWhole waits until all nodes are caught-up voters or standbys, under one serving leader for each cluster.
func (w *world) awaitWhole() {
	for _, g := range w.groups() {
		w.eventually(g.whole)
	}
}

func (g *group) whole() error {
	err := errNoLeader
	for _, n := range g.members {
		status, failure := n.status()
		switch {
		case failure != nil:
			return failure
		case !status.Ready:
			return fmt.Errorf("%s is not ready, but a %s: %s", n.name, status.Role, status.Waiting)
		case !status.Serving:
		case len(status.Members) != len(g.members) || slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return !m.Ready }):
			return fmt.Errorf("the leader %s lacks ready members: %+v", n.name, status.Members)
		default:
			err = nil
		}
	}
	return err
}

// leader returns the node that serves the latest term, or nil.
func (g *group) leader() (leader *node, latest *term) {
	for _, n := range g.members {
		if t := n.term(); t != nil && (latest == nil || t.Number() > latest.Number()) {
			leader, latest = n, t
		}
	}
	return leader, latest
}

// ask has the leader do something, and gives it a few seconds.
func (g *group) ask(do func(*cluster.Node, context.Context) error) error {
	leader, _ := g.leader()
	if leader == nil {
		return errNoLeader
	}
	return leader.ask(do)
}

func (n *node) ask(do func(*cluster.Node, context.Context) error) error {
	member := n.member()
	if member == nil {
		return fmt.Errorf("%s is not up", n.name)
	}
	ctx, cancel := context.WithTimeout(n.ctx, 5*time.Second)
	defer cancel()
	return do(member, ctx)
}

func (g *group) except(some ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(g.members), func(n *node) bool { return slices.Contains(some, n) })
}

func (g *group) clientAddresses() (addresses []string) {
	for _, n := range g.members {
		addresses = append(addresses, n.clientAddress())
	}
	return addresses
}

// sampleDigests records the digests of the near cluster, and fails unless they were taken at one index.
func (w *world) sampleDigests() error {
	var indexes []uint64
	for _, n := range w.near.members {
		if member := n.member(); member != nil {
			if index, sum := member.Digest(); sum != "" {
				w.history.Record(history.Event{Kind: history.Digest, Node: n.name, Index: index, Sum: sum})
				indexes = append(indexes, index)
			}
		}
	}
	if len(indexes) < len(w.near.members) || slices.Min(indexes) != slices.Max(indexes) {
		return fmt.Errorf("the nodes are at different indexes: %v", indexes)
	}
	return nil
}
