package datadir

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// Sow lets fill write a snapshot and its blobs into an empty directory, and makes that a seed.
// After a failure the directory is empty again. After a crash it has no identity, and so is known to be damaged.
func (d *Dir) Sow(fill func(*snapshots.Store, *journal.Journal) error) error {
	switch record, err := d.ReadRecord(); {
	case err != nil && !IsDamage(err):
		return err
	case err != nil || !record.Equal(stable.Record{}):
		return fmt.Errorf("%s holds a node's data already: restore into an empty directory", d.Path)
	}
	err := d.sow(fill)
	if err != nil {
		for _, name := range [...]string{StableName, JournalName, SnapshotsName} {
			_ = disk.RemoveAll(d.FS, d.join(name))
		}
	}
	return err
}

func (d *Dir) sow(fill func(*snapshots.Store, *journal.Journal) error) error {
	store, err := snapshots.Open(d.FS, d.join(SnapshotsName))
	if err != nil {
		return err
	}
	if err := store.Tidy(); err != nil {
		return err
	}
	log, _, err := journal.Open(d.FS, d.join(JournalName), journal.Options{})
	if err != nil {
		return err
	}
	if err := errors.Join(fill(store, log), log.Close()); err != nil {
		return err
	}
	return d.WriteRecord(stable.Record{Seed: true, Applied: store.Current().Index})
}

// MakeSeed takes the identity from a directory that is not open, once its data has proved sound.
func (d *Dir) MakeSeed() error {
	found, err := d.Verify()
	switch {
	case err != nil:
		return err
	case len(found.Damage) > 0:
		return fmt.Errorf("a damaged directory cannot be a seed, so use another node or a backup: %w", found.Damage[0])
	case found.LastIndex == 0:
		return fmt.Errorf("%s: %w", d.Path, ErrEmpty)
	}
	return d.WriteRecord(stable.Record{Seed: true, Term: found.Record.Term, Applied: found.Record.Applied})
}
