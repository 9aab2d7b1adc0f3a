// Package snapshots keeps a node's one snapshot in a checksummed file.
package snapshots

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/fsm"
)

const (
	suffix      = ".snap"
	draftSuffix = ".tmp"
)

var format = chunks.Format{Name: "ferry snapshot", Version: 1}

// Meta says where in the log a snapshot stands.
type Meta struct {
	Index              uint64             `json:"index"`
	Term               uint64             `json:"term"`
	Configuration      raft.Configuration `json:"configuration"`
	ConfigurationIndex uint64             `json:"configurationIndex"`
	Size               int64              `json:"-"` // of the file
}

func (m Meta) name() string { return fmt.Sprintf("%020d%s", m.Index, suffix) }

// Store is a directory with at most one snapshot that counts.
type Store struct {
	fs      disk.FS
	dir     string
	current atomic.Pointer[Meta]
	drafts  atomic.Uint64
	failed  chan error

	replacing iolock.Mutex
}

// Open finds the newest snapshot in dir, which need not exist. It changes nothing.
func Open(files disk.FS, dir string) (*Store, error) {
	s := &Store{fs: files, dir: dir, failed: make(chan error, 1)}
	s.current.Store(new(Meta))
	entries, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var newest disk.Info
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name, suffix) {
			newest = entry
		}
	}
	if newest.Name == "" {
		return s, nil
	}
	reader, err := s.open(newest.Name)
	if err != nil {
		return nil, err
	}
	if reader.Meta.name() != newest.Name {
		err = reader.named(fmt.Errorf("%w: it holds index %d", chunks.ErrDamaged, reader.Meta.Index))
	}
	reader.Meta.Size = newest.Size
	s.current.Store(&reader.Meta)
	return s, errors.Join(err, reader.Close())
}

// Tidy makes the directory, and removes what a crash has left in it.
func (s *Store) Tidy() error {
	if err := s.fs.MakeDir(s.dir); err != nil {
		return err
	}
	// The newest snapshot's name may not have been synced before the last process died.
	if err := s.fs.SyncDir(s.dir); err != nil {
		return err
	}
	entries, err := s.fs.List(s.dir)
	for _, entry := range entries {
		ours := strings.HasSuffix(entry.Name, suffix) || strings.HasSuffix(entry.Name, draftSuffix)
		if ours && entry.Name != s.Current().name() {
			err = errors.Join(err, s.fs.Remove(filepath.Join(s.dir, entry.Name)))
		}
	}
	return err
}

// Current describes the snapshot. Its Index is zero if there is none.
func (s *Store) Current() Meta { return *s.current.Load() }

// Failed tells of a sync that the disk has failed. A commit that ended with one may or may not last.
func (s *Store) Failed() <-chan error { return s.failed }

func (s *Store) fail(err error) error {
	err = fmt.Errorf("a snapshot cannot be synced: %w", err)
	select {
	case s.failed <- err:
	default:
	}
	return err
}

// Reader reads the state in a snapshot, and fails with chunks.ErrDamaged rather than return a wrong byte.
type Reader struct {
	Meta   Meta
	path   string
	file   disk.File
	chunks *chunks.Reader
}

// Read opens the snapshot. The reader outlasts its replacement by a newer one.
func (s *Store) Read() (*Reader, error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	return s.open(s.Current().name())
}

func (s *Store) open(name string) (*Reader, error) {
	r := &Reader{path: filepath.Join(s.dir, name)}
	var err error
	if r.file, err = s.fs.Open(r.path, disk.Read); errors.Is(err, fs.ErrNotExist) {
		return nil, r.named(fmt.Errorf("%w: the file is missing", chunks.ErrDamaged))
	} else if err != nil {
		return nil, err
	}
	r.chunks = chunks.NewReader(&fileReader{file: r.file})
	if err := r.chunks.ReadHeader(format, &r.Meta); err != nil {
		return nil, errors.Join(r.named(err), r.Close())
	}
	return r, nil
}

// fileReader takes a file that cannot be read for a damaged one.
type fileReader struct {
	file   disk.File
	offset int64
}

func (f *fileReader) Read(p []byte) (int, error) {
	n, err := f.file.ReadAt(p, f.offset)
	if f.offset += int64(n); err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", chunks.ErrDamaged, err)
	}
	return n, err
}

func (r *Reader) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("snapshot %s: %w", r.path, err)
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.chunks.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.named(err)
	}
	return n, err
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// decode runs decoder, checks the file to its end and closes it.
func (r *Reader) decode(decoder func(io.Reader) error) error {
	defer func() { _ = r.Close() }()
	err := decoder(r.chunks)
	if damage := r.chunks.Finish(); damage != nil {
		err = damage
	}
	return r.named(err)
}

// Load returns the state in the snapshot, or an empty one.
func (s *Store) Load() (*fsm.State, error) {
	if s.Current().Index == 0 {
		return fsm.New(), nil
	}
	reader, err := s.Read()
	if err != nil {
		return nil, err
	}
	var state *fsm.State
	err = reader.decode(func(in io.Reader) (err error) {
		state, err = fsm.Restore(in)
		return err
	})
	return state, err
}

// ErrReplaced means that a newer snapshot has taken the place of the one asked for.
var ErrReplaced = errors.New("the snapshot was replaced")

// Blobs visits the live blobs of whichever snapshot the store has.
func (s *Store) Blobs(visit func(fsm.Blob)) error {
	if s.Current().Index == 0 {
		return nil
	}
	reader, err := s.Read()
	if err != nil {
		return err
	}
	return reader.scan(visit)
}

// BlobsAt is Blobs for the snapshot at index, and fails once that has been replaced.
func (s *Store) BlobsAt(index uint64) func(visit func(fsm.Blob)) error {
	return func(visit func(fsm.Blob)) error {
		reader, err := s.ReadIndex(index)
		if err != nil {
			return err
		}
		return reader.scan(visit)
	}
}

// ReadIndex is Read for the snapshot at index.
func (s *Store) ReadIndex(index uint64) (*Reader, error) {
	reader, err := s.Read()
	if err == nil && reader.Meta.Index != index {
		return nil, errors.Join(ErrReplaced, reader.Close())
	}
	return reader, err
}

func (r *Reader) scan(visit func(fsm.Blob)) error {
	return r.decode(func(in io.Reader) error { return fsm.ScanBlobs(in, visit) })
}
