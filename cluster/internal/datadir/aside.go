package datadir

import (
	"errors"
	"io/fs"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// The names of what a node has recorded. It can always be copied from the other nodes.
const (
	HistoryName = "history"
	AuditName   = "audit"
)

// SetAside empties a damaged directory that is not open, by moving its files to a folder in it.
// If that would leave no room for their replacement, it removes them.
func (d *Dir) SetAside(reserve int64) error {
	if err := d.DropAside(); err != nil {
		return err
	}
	if err := d.FS.MakeDir(d.join(AsideName)); err != nil {
		return err
	}
	// The identity goes first: whatever a crash leaves without it is known to be damaged.
	if err := d.Medium.Rename(d.join(StableName), d.join(AsideName, StableName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.FS.SyncDir(d.Path); err != nil {
		return err
	}
	if err := errors.Join(disk.RemoveAll(d.FS, d.join(HistoryName)), disk.RemoveAll(d.FS, d.join(AuditName))); err != nil {
		return err
	}
	var size int64
	for _, part := range [...]string{JournalName, SnapshotsName} {
		moved, err := d.move(part, AsideName)
		if err != nil {
			return err
		}
		size += moved
	}
	if space, err := d.FS.Space(d.Path); err == nil && space.Free < size+2*reserve {
		return d.DropAside()
	}
	return nil
}

func (d *Dir) move(part, folder string) (size int64, err error) {
	entries, err := d.list(part)
	if err != nil || len(entries) == 0 {
		return 0, err
	}
	if err := d.FS.MakeDir(d.join(folder, part)); err != nil {
		return 0, err
	}
	for _, entry := range entries {
		if err := d.FS.Rename(d.join(part, entry.Name), d.join(folder, part, entry.Name)); err != nil {
			return 0, err
		}
		size += entry.Size
	}
	return size, d.FS.SyncDir(d.join(part))
}

// DropAside removes the files that were set aside, if any.
func (d *Dir) DropAside() error { return disk.RemoveAll(d.FS, d.join(AsideName)) }

// StartOver moves the files of a directory that is not open to a folder in it, where they are a data directory still,
// and gives it a fresh record. Until that last step the old record stays, so after a crash it can be done again.
func (d *Dir) StartOver(folder string, old, fresh stable.Record) (path string, err error) {
	kept := Dir{Volume: d.Volume, Path: d.join(folder)}
	if err := d.FS.MakeDir(kept.Path); err != nil {
		return "", err
	}
	if err := kept.WriteRecord(old); err != nil {
		return "", err
	}
	for _, part := range [...]string{JournalName, SnapshotsName, HistoryName, AuditName} {
		if _, err := d.move(part, folder); err != nil {
			return "", err
		}
	}
	return kept.Path, d.WriteRecord(fresh)
}
