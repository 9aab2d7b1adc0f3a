package snapshots

import (
	"fmt"
	"path/filepath"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/fsm"
)

// One sync of a whole large snapshot would hold up the journal's syncs on the same disk.
const syncEvery = 2 << 20

// Draft is a snapshot that does not count until Commit.
type Draft struct {
	store  *Store
	meta   Meta
	name   string
	file   *draftFile // nil once sealed
	chunks *chunks.Writer

	// Raft may still be committing a staged draft when its receiver gives up.
	mu        iolock.Mutex
	committed bool
}

type draftFile struct {
	disk.File
	store        *Store
	size, synced int64
}

func (f *draftFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.size)
	if f.size += int64(n); err == nil && f.size-f.synced >= syncEvery {
		f.synced = f.size
		err = f.Sync()
	}
	return n, err
}

// Sync does not blame the disk for a draft that does not fit, of which some file systems tell only now.
func (f *draftFile) Sync() error {
	err := f.File.Sync()
	if err == nil || disk.IsFull(err) {
		return err
	}
	return f.store.fail(err)
}

// Begin starts a draft. Write the state to it.
func (s *Store) Begin(meta Meta) (*Draft, error) {
	d := &Draft{store: s, meta: meta, name: fmt.Sprintf("%d%s", s.drafts.Add(1), draftSuffix)}
	file, err := s.fs.Open(d.path(), disk.Create)
	if err != nil {
		return nil, err
	}
	d.file = &draftFile{File: file, store: s}
	d.chunks = chunks.NewWriter(d.file)
	if err := d.chunks.WriteHeader(format, meta); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// Meta says where in the log the draft stands.
func (d *Draft) Meta() Meta { return d.meta }

func (d *Draft) path() string { return filepath.Join(d.store.dir, d.name) }

func (d *Draft) Write(p []byte) (int, error) { return d.chunks.Write(p) }

// Seal ends the writing and syncs the file.
func (d *Draft) Seal() error {
	if d.file == nil {
		return nil
	}
	if err := d.chunks.Close(); err != nil {
		return err
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	file := d.file
	d.file, d.meta.Size = nil, file.size
	return file.Close()
}

// Blobs visits the live blobs of a sealed draft.
func (d *Draft) Blobs(visit func(fsm.Blob)) error {
	reader, err := d.store.open(d.name)
	if err != nil {
		return err
	}
	return reader.scan(visit)
}

// Commit makes the draft the store's snapshot. Doing so again has no effect.
func (d *Draft) Commit() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.committed {
		return nil
	}
	if err := d.Seal(); err != nil {
		return err
	}
	s := d.store
	s.replacing.Lock()
	defer s.replacing.Unlock()
	old := s.Current()
	if d.meta.Index < old.Index {
		return ErrReplaced
	}
	if err := s.fs.Rename(d.path(), filepath.Join(s.dir, d.meta.name())); err != nil {
		return err
	}
	if err := s.fs.SyncDir(s.dir); err != nil {
		return s.fail(err)
	}
	d.committed = true
	s.current.Store(new(d.meta))
	if old.Index != 0 && old.Index != d.meta.Index {
		_ = s.fs.Remove(filepath.Join(s.dir, old.name())) // or else at the next start
	}
	return nil
}

// Discard removes a draft, unless it was committed.
func (d *Draft) Discard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.committed {
		return
	}
	if d.file != nil {
		_ = d.file.Close()
	}
	_ = d.store.fs.Remove(d.path())
}
