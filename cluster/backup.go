package cluster

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/archive"
	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/fsm"
)

// Backup writes a consistent, checksummed copy of the state and its messages, while the cluster
// goes on serving. It holds all that was confirmed before the call. Call it on the leader,
// or on a standby, whose copy lacks what that is behind by.
func (n *Node) Backup(ctx context.Context, out io.Writer) error {
	r, err := n.member()
	if err != nil {
		return err
	}
	defer r.group.Dir.Journal.Pin()()
	view, term, err := r.viewForBackup(ctx)
	if err != nil {
		return err
	}
	defer view.Release()
	header := archive.Header{Term: term, Taken: time.Now().Add(-r.silence()).UTC(), ClusterID: r.group.ClusterID}
	return archive.Write(out, view, header, func(blobs []fsm.Blob, stored [][]byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return r.healer.Read(ctx, blobs, stored)
	})
}

func (r *replica) viewForBackup(ctx context.Context) (view *fsm.View, term uint64, err error) {
	g, t := r.group, r.leader.Term()
	switch _, caughtUp := g.Raft.Behind(); {
	case t != nil:
		err = t.Prove(ctx)
	case !g.Raft.Members().IsStandby(g.Self.ID):
		err = ErrNotLeader
	case !caughtUp || g.Machine.Applied() < g.EverApplied():
		err = errors.New("this standby has not caught up since it started")
	}
	if err != nil {
		return nil, 0, err
	}
	g.Machine.Lock()
	defer g.Machine.Unlock()
	if t != nil && t.Ended() || g.Machine.State().Index() == 0 {
		return nil, 0, ErrNotLeader
	}
	return g.Machine.State().View(), g.Machine.Term(), nil
}

// MakeSeed turns a stopped node's directory into the seed of a new cluster. The seed keeps
// all of its log, and so may hold sends that were never confirmed. A damaged directory is refused.
func MakeSeed(dir string) error { return withDir(dir, (*datadir.Dir).MakeSeed) }

// Report is what Verify found.
type Report struct {
	Name          string   `json:"name"`
	ClusterID     string   `json:"clusterId"`
	Seed          bool     `json:"seed"`
	SnapshotIndex uint64   `json:"snapshotIndex"`
	LastIndex     uint64   `json:"lastIndex"`
	LastTerm      uint64   `json:"lastTerm"` // of the last entry: the better log has the higher term, and then the higher index
	Bytes         int64    `json:"bytes"`    // of the files that were checked
	Damage        []string `json:"damage"`   // empty if all is sound
	Notes         []string `json:"notes"`    // findings that are no damage, such as a torn last write
}

// Verify checks a stopped node's files and changes nothing. Damage is in the report, not an error.
func Verify(dir string) (report Report, err error) {
	err = withDir(dir, func(d *datadir.Dir) error {
		found, err := d.Verify()
		report = Report{
			Name: membership.NameOf(found.Record.ID), ClusterID: found.Record.ClusterID, Seed: found.Record.Seed,
			SnapshotIndex: found.SnapshotIndex, LastIndex: found.LastIndex, LastTerm: found.LastTerm,
			Bytes: found.Bytes, Notes: found.Notes,
		}
		for _, damage := range append(found.Damage, found.RecordDamage) {
			if damage != nil {
				report.Damage = append(report.Damage, damage.Error())
			}
		}
		return err
	})
	return report, err
}

func withDir(path string, work func(*datadir.Dir) error) error {
	dir, err := datadir.Lock(datadir.OS, path)
	if err != nil {
		return err
	}
	return errors.Join(work(dir), dir.Close())
}
