// Package cluster replicates the broker's state over Raft.
package cluster

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/ferrymq/ferry/fsm"
)

var errPending = errors.New("cluster: not built yet")

// Node is one member of a cluster.
type Node struct{}

// Open starts a node. It returns at once: the cluster forms in the background.
func Open(Config) (*Node, error) { return nil, errPending }

// AwaitTerm waits until this node leads and its state is current.
func (n *Node) AwaitTerm(context.Context) (*Term, error) { return nil, errPending }

// Done is closed when the node has stopped.
func (n *Node) Done() <-chan struct{} { return nil }

// Err says why the node stopped. It is nil while it runs and after Close.
func (n *Node) Err() error { return nil }

// Close hands leadership over and stops the node.
func (n *Node) Close() error { return nil }

// Address returns the address at which the other members reach this node.
func (n *Node) Address() string { return "" }

// Status returns the local view. It never waits for the network or the disk.
func (n *Node) Status() Status { return Status{} }

// Handover passes leadership to the named member, or to the best one if the name is empty.
func (n *Node) Handover(context.Context, string) error { return errPending }

// Remove takes a member out of the cluster. Call it on the leader.
func (n *Node) Remove(context.Context, string) error { return errPending }

// SafeToRestart says why stopping the named member would stop the cluster, if it would.
func (n *Node) SafeToRestart(string) error { return errPending }

// Digest returns a checksum of the state, equal on all replicas at equal index.
func (n *Node) Digest() (index uint64, sum string) { return 0, "" }

// Backup writes a consistent copy of the state and its messages. Call it on the leader.
func (n *Node) Backup(context.Context, io.Writer) error { return errPending }

// DialAdmin opens a stream to the AdminListener of the named member.
func (n *Node) DialAdmin(context.Context, string) (net.Conn, error) { return nil, errPending }

// AdminListener accepts the streams that other members open with DialAdmin.
func (n *Node) AdminListener() net.Listener { return nil }

// Restore writes a seed into an empty directory.
func Restore(dir string, backup io.Reader) error { return errPending }

// MakeSeed turns a stopped node's directory into a seed.
func MakeSeed(dir string) error { return errPending }

// Report is what Verify found.
type Report struct {
	Name          string   `json:"name"`
	ClusterID     string   `json:"clusterId"`
	Seed          bool     `json:"seed"`
	SnapshotIndex uint64   `json:"snapshotIndex"`
	LastIndex     uint64   `json:"lastIndex"`
	LastTerm      uint64   `json:"lastTerm"`
	Bytes         int64    `json:"bytes"`  // how much was checked
	Damage        []string `json:"damage"` // empty if all is sound
	Notes         []string `json:"notes"`  // findings that are no damage, such as a torn last write
}

// Verify checks a stopped node's files and changes nothing. Damage is in the report, not an error.
func Verify(dir string) (Report, error) { return Report{}, errPending }

// Term is one spell of leadership.
type Term struct{}

func (t *Term) Lock()                                             {}
func (t *Term) Unlock()                                           {}
func (t *Term) Hurry()                                            {}
func (t *Term) Unconfirmed() int                                  { return 0 }
func (t *Term) Full() error                                       { return nil }
func (t *Term) Read(fsm.Blob) ([]byte, error)                     { return nil, errPending }
func (t *Term) ReadPage([]fsm.Blob, [][]byte) error               { return errPending }
func (t *Term) Pin() (release func())                             { return func() {} }
func (t *Term) Number() uint64                                    { return 0 }
func (t *Term) ClusterID() string                                 { return "" }
func (t *Term) ClientURLs() []string                              { return nil }
func (t *Term) Done() <-chan struct{}                             { return nil }
func (t *Term) State() *fsm.State                                 { return nil }
func (t *Term) Batch(room int) *fsm.Batch                         { return nil }
func (t *Term) Observe(func(number uint64, effects []fsm.Effect)) {}
