package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
	"github.com/ferrymq/ferry/transport"
)

const (
	dataDir = "/data"
	reserve = 32 << 20
)

// node is a machine, on which one process after the other runs ferry. Only the fault that has claimed it may change it.
type node struct {
	*group
	name    string
	address netip.Addr
	disk    *memdisk.Disk

	standby  atomic.Bool // its flag, for when it is emptied
	claimed  atomic.Bool
	process  atomic.Pointer[process] // the latest
	skew     atomic.Int64            // of its time of day
	fuse     atomic.Int64            // the process ends in place of the file operation that takes this to zero
	tampered atomic.Bool             // a fault has damaged its files, so it may say so
	plugIn   func()                  // nil while it has power
}

func (n *node) linkAddress() string   { return fmt.Sprint(n.address, ":7616") }
func (n *node) clientAddress() string { return fmt.Sprint(n.address, ":61616") }

// process is one run of ferry. A goroutine cannot be killed, so one that is dead winds down with no disk, network or log.
type process struct {
	node    *node
	mount   *memdisk.Mount
	sockets *memnet.Sockets
	member  atomic.Pointer[cluster.Node]
	term    atomic.Pointer[term] // nil unless it serves

	terminate context.CancelFunc
	life      context.Context //nolint:containedctx // It ends with the process, and its cause is the exit status.
	end       context.CancelCauseFunc
}

type term struct {
	*cluster.Term
	broker *broker.Broker
}

var (
	errKilled  = errors.New("killed")
	errStopped = errors.New("stopped in good order")
)

func (n *node) start() {
	if n.plugIn != nil {
		n.plugIn()
		n.plugIn = nil
	}
	p := &process{node: n, sockets: n.network.Attach(n.address)}
	p.mount = n.disk.Mount(p.beforeFileOperation)
	p.life, p.end = context.WithCancelCause(context.Background())
	ctx, terminate := context.WithCancel(p.life)
	p.terminate = terminate
	n.process.Store(p)
	n.processes.Go(func() { p.exit(p.run(ctx)) })
}

// run wires a node as "ferry serve" does.
func (p *process) run(ctx context.Context) error {
	n, logger := p.node, slog.New(slog.NewTextHandler(p, nil))
	machine := &host.Host{
		Network: p.sockets, FS: p.mount, Medium: p.mount.Medium(), LogSize: n.logSize, FirstRules: n.firstRules,
		Now: func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) },
	}
	ports := transport.DefaultConfig()
	ports.Listen, ports.Logger, ports.Host = []string{n.clientAddress()}, logger, machine
	clients, err := transport.New(ports)
	if err != nil {
		return err
	}
	clients.Bridges().Configure(n.bridges)
	member, err := cluster.Open(cluster.Config{
		Name: n.name, Dir: dataDir, Listen: n.linkAddress(), Join: n.join, Standby: n.standby.Load(),
		FreeSpaceReserve: reserve, Logger: logger, Host: machine,
	})
	if err != nil {
		return err
	}
	p.member.Store(member)
	closed := make(chan error, 1)
	context.AfterFunc(ctx, func() { closed <- member.Close() })
	clients.Join(ctx, member, nil)
	err = p.serveTerms(ctx, member, clients, logger)
	p.terminate()
	return errors.Join(err, <-closed)
}

func (p *process) serveTerms(ctx context.Context, member *cluster.Node, clients *transport.Server, logger *slog.Logger) error {
	settings := p.node.settings
	settings.Logger = logger
	for {
		t, err := member.AwaitTerm(ctx)
		if err != nil {
			return member.Err()
		}
		b := broker.New(t, settings)
		p.term.Store(&term{t, b})
		err = clients.Serve(b)
		if p.term.Store(nil); err != nil {
			return err
		}
		b.Wait()
	}
}

func (p *process) exit(status error) {
	if status == nil {
		status = errStopped
	}
	p.sockets.Close()
	p.mount.Close()
	if p.life.Err() == nil {
		p.end(status)
		p.node.notef("%s has ended: %v", p.node.name, status)
	}
}

func (p *process) beforeFileOperation(path string) {
	n := p.node
	switch {
	case p.life.Err() != nil:
	case n.fuse.Add(-1) == 0:
		p.exit(errKilled)
	case strings.Contains(path, "/snapshots/"):
		n.moments.announce(snapshotWrite, n)
	}
}

// complaints are what a node must not log unless a fault has given it cause.
var complaints = []string{"the data directory is damaged", "the journal is damaged", "the snapshot is damaged", "has lost entries"}

// Write takes a line of the process's log into the history.
func (p *process) Write(line []byte) (int, error) {
	if n := p.node; p.life.Err() == nil {
		_, text, _ := strings.Cut(string(bytes.TrimSpace(line)), " ") // The history has the time.
		n.history.Record(history.Event{Kind: history.Note, Node: n.name, Text: text})
		n.moments.readLog(text, n)
		for _, complaint := range complaints {
			if !n.tampered.Load() && strings.Contains(text, complaint) {
				n.fail(fmt.Errorf("%s finds damage that no fault has done: %s", n.name, text))
			}
		}
	}
	return len(line), nil
}

// exitStatus is nil while the node runs.
func (n *node) exitStatus() error { return context.Cause(n.process.Load().life) }

// member is nil unless the node runs and has read its directory.
func (n *node) member() *cluster.Node {
	if p := n.process.Load(); p.life.Err() == nil {
		return p.member.Load()
	}
	return nil
}

// term is nil unless the node serves, or believes that it does.
func (n *node) term() *term {
	if p := n.process.Load(); p.life.Err() == nil {
		return p.term.Load()
	}
	return nil
}

func (n *node) status() (cluster.Status, error) {
	if member := n.member(); member != nil {
		return member.Status(), nil
	}
	return cluster.Status{}, fmt.Errorf("%s is not up: %v", n.name, n.exitStatus()) //nolint:errorlint // It may be nil.
}

// awaitExit returns the exit status, or nil if the node still runs after that long.
func (n *node) awaitExit(limit time.Duration) error {
	select {
	case <-n.process.Load().life.Done():
	case <-time.After(limit):
	}
	return n.exitStatus()
}

// kill is SIGKILL: what was written stays, and the sockets close.
func (n *node) kill() { n.process.Load().exit(errKilled) }

// stop is SIGTERM.
func (n *node) stop() {
	n.process.Load().terminate()
	if status := n.awaitExit(recoveryBound); !errors.Is(status, errStopped) {
		n.fail(fmt.Errorf("%s does not stop in good order: %v", n.name, status)) //nolint:errorlint // It may be nil.
		n.kill()
	}
}

// losePower leaves the others without an answer until the next start. Without tears, all that was not synced is lost.
func (n *node) losePower(tears *rand.Rand) {
	if n.plugIn == nil {
		n.plugIn = n.network.Impose(cutOff(n.address)...)
	}
	n.kill()
	n.fuse.Store(0)
	n.disk.Set(memdisk.Faults{})
	n.disk.PowerCut(tears)
}

func (n *node) wipe() {
	n.kill()
	n.disk.Restore(dataDir, nil)
}

// cutOff returns the rules that part a machine from all others.
func cutOff(address netip.Addr) []memnet.Rule {
	return []memnet.Rule{{From: address, Cut: true}, {To: address, Cut: true}}
}

// between returns a rule for each direction between a node and each of the others.
func between(n *node, others []*node, like memnet.Rule) (rules []memnet.Rule) {
	for _, other := range others {
		out, back := like, like
		out.From, out.To, back.From, back.To = n.address, other.address, other.address, n.address
		rules = append(rules, out, back)
	}
	return rules
}
