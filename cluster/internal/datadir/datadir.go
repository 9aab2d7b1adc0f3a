// Package datadir opens a node's data directory, and checks that its parts agree with each other.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
)

// The names in a data directory.
const (
	StableName    = "stable.db"
	JournalName   = "journal"
	SnapshotsName = "snapshots"
	AsideName     = "damaged"
)

var errMissing = errors.New("data is missing")

// IsDamage reports whether err means that stored data is lost or wrong,
// as opposed to out of reach or written by a newer ferry.
func IsDamage(err error) bool {
	_, inJournal := errors.AsType[*journal.Damage](err)
	return inJournal || errors.Is(err, errMissing) || errors.Is(err, chunks.ErrDamaged) || errors.Is(err, stable.ErrDamaged)
}

// LastResort tells the operator what is left when a node cannot heal.
const LastResort = "'ferry verify' lists the damage, 'ferry recover' mends a directory that lost only its stable store, and 'ferry restore' starts again from a backup"

// Failure explains that a node stops because a write or a sync has failed.
func Failure(err error) error {
	return fmt.Errorf("the disk has failed, so this node stops; restart it once the disk is mended: %w", err)
}

// Volume is the disk that a data directory lies on.
type Volume struct {
	FS     disk.FS
	Medium stable.Medium // of the stable store
}

// OS is the real disk.
var OS = Volume{FS: disk.OS, Medium: stable.Bolt}

// Dir is a locked data directory.
type Dir struct {
	Volume
	Path string
	lock io.Closer

	// These are set by Open.
	Stable    *stable.Store
	Snapshots *snapshots.Store
	Journal   *journal.Journal
	Recovery  journal.Recovery
	options   journal.Options
}

// Lock keeps other processes out of the directory at path until Close.
func Lock(volume Volume, path string) (*Dir, error) {
	lock, err := volume.FS.Lock(path)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", path, err)
	}
	return &Dir{Volume: volume, Path: path, lock: lock}, nil
}

func (d *Dir) join(names ...string) string { return filepath.Join(d.Path, filepath.Join(names...)) }

func (d *Dir) list(names ...string) ([]disk.Info, error) {
	entries, err := d.FS.List(d.join(names...))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// HasData reports whether there is a journal or a snapshot.
func (d *Dir) HasData() (bool, error) {
	for _, name := range [...]string{JournalName, SnapshotsName} {
		if entries, err := d.list(name); err != nil || len(entries) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// ReadRecord returns what the stable store holds. It is the zero Record if the directory is empty.
func (d *Dir) ReadRecord() (stable.Record, error) {
	record, err := stable.Read(d.Medium, d.join(StableName))
	if errors.Is(err, fs.ErrNotExist) {
		var hasData bool
		if hasData, err = d.HasData(); hasData {
			err = fmt.Errorf("%w: there is no such file", errMissing)
		}
	}
	if err != nil {
		return record, fmt.Errorf("stable store %s: %w", d.join(StableName), err)
	}
	return record, nil
}

// Open opens all parts of the directory, with record as its stable store, and returns the state in the snapshot.
func (d *Dir) Open(record stable.Record, options journal.Options) (state *fsm.State, err error) {
	defer func() {
		if err != nil {
			_ = d.closeParts()
			d.Stable, d.Journal = nil, nil
		}
	}()
	if err := d.checkJournalExists(record); err != nil {
		return nil, err
	}
	if d.Snapshots, err = snapshots.Open(d.FS, d.join(SnapshotsName)); err != nil {
		return nil, err
	}
	if state, err = d.Snapshots.Load(); err != nil {
		return nil, err
	}
	if d.Stable, err = stable.Create(d.Medium, d.join(StableName), record); err != nil {
		return nil, err
	}
	if err := d.Snapshots.Tidy(); err != nil {
		return nil, err
	}
	d.options = options
	options.SnapshotIndex = d.Snapshots.Current().Index
	if d.Journal, d.Recovery, err = journal.Open(d.FS, d.join(JournalName), options); err != nil {
		return nil, err
	}
	return state, d.reconcile(record)
}

// Reopen closes the parts of an open directory, and opens them again in a Dir that takes over the lock. Close that one, even after an error.
func (d *Dir) Reopen() (*Dir, *fsm.State, error) {
	next := &Dir{Volume: d.Volume, Path: d.Path, lock: d.lock}
	if err := d.closeParts(); err != nil {
		return next, nil, err
	}
	state, err := next.Open(d.Stable.Record(), d.options)
	return next, state, err
}

// Enrol changes the record of a node that begins a membership. A torn write from before cannot have been confirmed in it.
func (d *Dir) Enrol(change func(*stable.Record)) error {
	if d.Recovery.MayLack {
		if err := d.Journal.CaughtUp(); err != nil {
			return err
		}
		d.Recovery.MayLack = false
	}
	return d.Stable.Update(change)
}

func holdsData(record stable.Record) bool { return record.ClusterID != "" || record.Seed }

// checkJournalExists comes before the journal is opened, which would start an empty one.
func (d *Dir) checkJournalExists(record stable.Record) error {
	if record.Lost != "" {
		return fmt.Errorf("%w: %s", errMissing, record.Lost)
	}
	entries, err := d.list(JournalName)
	if err == nil && len(entries) == 0 && holdsData(record) {
		err = fmt.Errorf("%w: %s", errMissing, d.journalGone())
	}
	return err
}

func (d *Dir) journalGone() string { return "the journal in " + d.join(JournalName) + " is gone" }

func (d *Dir) reconcile(record stable.Record) error {
	first, _ := d.Journal.FirstIndex()
	last, _ := d.Journal.LastIndex()
	snapshot := d.Snapshots.Current()
	if !holdsData(record) {
		// A crash may have come between writing the first entry of a cluster and recording its id.
		return d.Journal.DeleteRange(first, last)
	}
	if d.Recovery.Fresh {
		return errors.Join(
			fmt.Errorf("%w: %s", errMissing, d.journalGone()),
			d.Stable.Update(func(r *stable.Record) { r.Lost = d.journalGone() }))
	}
	if err := d.checkSpan(record, snapshot.Index, first, last); err != nil {
		return err
	}
	// A crash may have come between installing a snapshot and dropping the log that it overrules.
	var entry raft.Log
	err := d.Journal.GetLog(snapshot.Index, &entry)
	if err == nil && entry.Term != snapshot.Term || err != nil && last == snapshot.Index {
		return d.Journal.DeleteRange(first, last)
	}
	return nil
}

func (d *Dir) checkSpan(record stable.Record, snapshot, first, last uint64) error {
	switch {
	case first > snapshot+1:
		return fmt.Errorf("%w: the log starts at entry %d, and no snapshot in %s covers those before it", errMissing, first, d.join(SnapshotsName))
	case max(last, snapshot) < record.Applied:
		return fmt.Errorf("%w: the files in %s end at entry %d, but the node had applied entry %d", errMissing, d.Path, max(last, snapshot), record.Applied)
	}
	return nil
}

// LastEntry returns the term and index at which the log, or else the snapshot, ends.
func (d *Dir) LastEntry() (term, index uint64, err error) {
	snapshot := d.Snapshots.Current()
	if last, _ := d.Journal.LastIndex(); last > snapshot.Index {
		var entry raft.Log
		err := d.Journal.GetLog(last, &entry)
		return entry.Term, last, err
	}
	return snapshot.Term, snapshot.Index, nil
}

func (d *Dir) closeParts() (err error) {
	if d.Journal != nil {
		err = d.Journal.Close()
	}
	if d.Stable != nil {
		err = errors.Join(err, d.Stable.Close())
	}
	return err
}

// Close closes what is open, and unlocks the directory.
func (d *Dir) Close() error { return errors.Join(d.closeParts(), d.lock.Close()) }
