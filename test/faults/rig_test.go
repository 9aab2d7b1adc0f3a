//go:build unix

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/faults/internal/network"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	reserve      = 32 << 20
	adminTimeout = 3 * time.Second
)

// rig is a cluster whose disks, links and clocks the test controls.
type rig struct {
	*testing.T
	cluster *harness.Cluster
	nodes   []*node
	voters  int
	network *network.Network
	admin   *api.Client
	history history.Recorder
}

type node struct {
	*harness.Node
	rig    *rig
	admin  *api.Client
	ledger string // of its faulty disk
	clock  string
	// afflicted nodes may be down or deaf, and are no target for a second fault.
	afflicted bool
	standby   bool
}

// diskFaults is the control file of a faulty disk.
type diskFaults struct {
	FailSyncs       bool  `json:"fail_syncs"`
	HangSyncs       bool  `json:"hang_syncs"`
	SyncDelayMillis int   `json:"sync_delay_ms"`
	Capacity        int64 `json:"capacity"`
	CrashAt         int   `json:"crash_at"`
}

// newRig lays a cluster out, which takes a snapshot after every logSize bytes.
func newRig(t *testing.T, options harness.Options, logSize int) *rig {
	return newRigWithStandbys(t, options, logSize, 0)
}

func newRigWithStandbys(t *testing.T, options harness.Options, logSize, standbys int) *rig {
	options.Tags = []string{"faults"}
	options.Config += traffic.Config
	options.Args = append(options.Args, fmt.Sprint("--free-space-reserve=", reserve))
	r := &rig{T: t, network: network.New()}
	t.Cleanup(r.network.Close)
	dir := t.TempDir()
	r.cluster = harness.New(t, options)
	r.voters = len(r.cluster.Nodes)
	for range standbys {
		r.cluster.Add()
	}
	var addresses []string
	for _, member := range r.cluster.Nodes {
		n := &node{
			Node: member, rig: r, admin: api.NewClient(api.Options{Addresses: []string{member.AdminAddress}}),
			ledger: filepath.Join(dir, member.Name), clock: filepath.Join(dir, member.Name+".clock"),
		}
		r.must(os.Mkdir(n.ledger, 0o700))
		n.setStandby(len(r.nodes) >= r.voters)
		n.Env = append(n.Env, "FAULTS_DISK="+n.ledger, "FAULTS_CLOCK="+n.clock, "FAULTS_ROUTES="+r.routes(member), fmt.Sprint("FAULTS_LOG=", logSize))
		r.nodes, addresses = append(r.nodes, n), append(addresses, n.AdminAddress)
	}
	r.admin = api.NewClient(api.Options{Addresses: addresses})
	return r
}

func (r *rig) routes(from *harness.Node) string {
	var routes []string
	for _, to := range r.cluster.Nodes {
		proxy, err := r.network.Link(from.Name, to.Name, to.ClusterAddress)
		r.must(err)
		routes = append(routes, to.ClusterAddress+"="+proxy)
	}
	return strings.Join(routes, ",")
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) notef(format string, args ...any) {
	r.history.Record(history.Event{Kind: history.Note, Text: fmt.Sprintf(format, args...)})
}

func (r *rig) start() {
	for _, n := range r.nodes {
		n.Start()
	}
	r.awaitWhole()
}

// eventually is harness.Eventually that gives up at once if a node stops without cause.
func (r *rig) eventually(check func() error) {
	r.Helper()
	harness.Eventually(r, func() error {
		for _, n := range r.nodes {
			if !n.afflicted && !n.Running() {
				r.Fatalf("%s has stopped by itself: %v", n.Name, n.Wait())
			}
		}
		return check()
	})
}

// awaitWhole waits until all nodes are caught-up voters or standbys under one serving leader.
func (r *rig) awaitWhole() {
	r.Helper()
	r.eventually(func() error {
		err := errors.New("no node serves")
		for _, n := range r.nodes {
			status, failure := n.status()
			switch {
			case failure != nil:
				return failure
			case !status.Ready:
				return fmt.Errorf("%s is not ready, but a %s: %s", n.Name, status.Role, status.Waiting)
			case status.Serving:
				err = allReady(status.Members, len(r.nodes))
			}
		}
		return err
	})
}

func allReady(members []cluster.Member, want int) error {
	for _, m := range members {
		if m.Ready {
			want--
		}
	}
	if want != 0 {
		return fmt.Errorf("the leader lacks ready members: %+v", members)
	}
	return nil
}

// leader returns a node without a fault that serves, or nil.
func (r *rig) leader() *node {
	for _, n := range r.nodes {
		if !n.afflicted {
			if status, err := n.status(); err == nil && status.Serving {
				return n
			}
		}
	}
	return nil
}

func (r *rig) awaitLeader() (leader *node) {
	r.Helper()
	r.eventually(func() error {
		if leader = r.leader(); leader == nil {
			return errors.New("no node serves")
		}
		return nil
	})
	return leader
}

func (r *rig) others(n *node) (others []*node) {
	for _, other := range r.nodes {
		if other != n {
			others = append(others, other)
		}
	}
	return others
}

// sampleDigests records the digests of all nodes, and fails unless they were taken at one index.
func (r *rig) sampleDigests() error {
	digests := make([]api.Digest, len(r.nodes))
	var asking sync.WaitGroup
	for i, n := range r.nodes {
		asking.Go(func() {
			ctx, cancel := context.WithTimeout(r.Context(), adminTimeout)
			defer cancel()
			if digests[i], _ = n.admin.Digest(ctx, ""); digests[i].Sum != "" {
				r.history.Record(history.Event{Kind: history.Digest, Node: n.Name, Index: digests[i].Index, Sum: digests[i].Sum})
			}
		})
	}
	asking.Wait()
	for _, digest := range digests {
		if digest.Sum == "" || digest.Index != digests[0].Index {
			return fmt.Errorf("the nodes are at different indexes: %v", digests)
		}
	}
	return nil
}

func (n *node) status() (cluster.Status, error) {
	ctx, cancel := context.WithTimeout(n.rig.Context(), adminTimeout)
	defer cancel()
	return n.admin.Node(ctx, "")
}

func (n *node) replace(path string, content []byte) {
	n.rig.must(errors.Join(os.WriteFile(path+".new", content, 0o600), os.Rename(path+".new", path)))
}

func (n *node) control(name string, value any) {
	content, err := json.Marshal(value)
	n.rig.must(err)
	n.replace(filepath.Join(n.ledger, name), content)
}

func (n *node) setDisk(faults diskFaults) { n.control("faults.json", faults) }

func (n *node) setClock(offset time.Duration) { n.replace(n.clock, []byte(offset.String())) }

// losePower kills the node. Its next start finds what was not synced lost, or torn.
func (n *node) losePower(tear bool, seed uint64) {
	n.Kill()
	n.setDisk(diskFaults{})
	n.control("power-cut.json", map[string]any{"tear": tear, "seed": seed})
}

// unplug kills the node and takes all its writes for synced, so that the test may change its files.
func (n *node) unplug() {
	n.Kill()
	n.rig.must(errors.Join(os.RemoveAll(n.ledger), os.Mkdir(n.ledger, 0o700)))
}

func (n *node) wipe() {
	n.unplug()
	n.Wipe()
}

// cut returns the rules that part a node from some others, in both directions.
func cut(n *node, others ...*node) (rules []network.Rule) {
	for _, other := range others {
		rules = append(rules, network.Rule{From: n.Name, To: other.Name, Cut: true}, network.Rule{From: other.Name, To: n.Name, Cut: true})
	}
	return rules
}
