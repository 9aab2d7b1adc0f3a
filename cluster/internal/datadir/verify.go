package datadir

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// Findings is what Verify found.
type Findings struct {
	Record       stable.Record
	RecordDamage error
	Damage       []error // all else
	Notes        []string

	SnapshotIndex, LastIndex, LastTerm uint64
	Bytes                              int64
}

// ErrEmpty means that a directory holds nothing of a node.
var ErrEmpty = errors.New("it holds no ferry data")

// Verify checks all files of a directory that is not open, and changes nothing.
func (d *Dir) Verify() (f Findings, err error) {
	if f.Record, err = d.ReadRecord(); IsDamage(err) {
		f.RecordDamage = err
	} else if err != nil {
		return f, err
	} else if f.Record.Equal(stable.Record{}) {
		return f, fmt.Errorf("%s: %w", d.Path, ErrEmpty)
	}
	for _, part := range [...]string{JournalName, SnapshotsName} {
		entries, _ := d.list(part)
		for _, entry := range entries {
			f.Bytes += entry.Size
		}
	}
	blobs, err := d.verifySnapshot(&f)
	if err = f.keepDamage(err); err != nil {
		return f, err
	}
	return f, f.keepDamage(d.verifyJournal(&f, blobs))
}

func (f *Findings) keepDamage(err error) error {
	if !IsDamage(err) {
		return err
	}
	f.Damage = append(f.Damage, err)
	return nil
}

func (d *Dir) verifySnapshot(f *Findings) (journal.Blobs, error) {
	store, err := snapshots.Open(d.FS, d.join(SnapshotsName))
	if err != nil {
		return nil, err
	}
	f.SnapshotIndex, f.LastTerm = store.Current().Index, store.Current().Term
	if _, err := store.Load(); err != nil {
		return nil, err
	}
	return store.Blobs, nil
}

func (d *Dir) verifyJournal(f *Findings, blobs journal.Blobs) error {
	if err := d.checkJournalExists(f.Record); err != nil {
		return err
	}
	if entries, err := d.list(JournalName); len(entries) == 0 {
		return err
	}
	report, err := journal.Verify(d.FS, d.join(JournalName), f.SnapshotIndex, blobs)
	if err != nil {
		return err
	}
	f.LastIndex = max(report.LastIndex, f.SnapshotIndex)
	f.LastTerm = max(f.LastTerm, report.LastTerm)
	for _, damage := range report.Damage {
		f.Damage = append(f.Damage, damage)
	}
	for _, repaired := range report.Repaired {
		f.Notes = append(f.Notes, fmt.Sprintf("the next start repairs this from a second copy: %v", repaired))
	}
	if report.Dropped != nil {
		f.Notes = append(f.Notes, fmt.Sprintf("the last write is torn, and the next start drops it: %v", report.Dropped))
	}
	if len(f.Damage) > 0 {
		return nil
	}
	return d.checkSpan(f.Record, f.SnapshotIndex, report.FirstIndex, report.LastIndex)
}

// WriteRecord replaces the stable store of a directory that is not open.
func (d *Dir) WriteRecord(record stable.Record) error {
	store, err := stable.Create(d.Medium, d.join(StableName), record)
	if err != nil {
		return err
	}
	return store.Close()
}
