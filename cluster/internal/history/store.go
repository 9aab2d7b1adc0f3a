package history

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// draftSuffix marks a file that is being copied or rewritten.
const draftSuffix = ".draft"

// Store is a directory of files, each for a stretch of the log. One goroutine at a time may change it, beside any number of searches.
type Store struct {
	fs      disk.FS
	dir     string
	cluster string
	logger  *slog.Logger

	latest      int64 // the highest time of the entries so far, whether or not their events are here
	mustErase   bool  // a file may hold something that was erased
	hasErasures bool  // as of the last time that they were carried out
	// damage is told that a search has found some.
	damage func()

	mu      sync.Mutex
	next    uint64    // the first entry that the open file covers, or else the next new one
	sealed  []summary // in the order of the log
	open    *writer   // follows them, or is nil
	damaged []uint64  // the files to remove
}

// openStore reads the files' summaries. The node's state holds the entries up to applied.
func openStore(files disk.FS, dir, cluster string, applied uint64, logger *slog.Logger) *Store {
	s := &Store{fs: files, dir: dir, cluster: cluster, logger: logger, next: applied + 1, mustErase: true}
	entries, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		logger.Warn("the history cannot be read", "error", err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name)
		if strings.HasSuffix(entry.Name, draftSuffix) {
			s.remove(path)
		} else {
			s.adopt(path)
		}
	}
	return s
}

// adopt adds a file that is on disk. One that cannot be used is removed, and so copied from another node again.
func (s *Store) adopt(path string) {
	file, err := load(s.fs, path, s.cluster)
	if err == nil && file.name() != filepath.Base(path) {
		err = errDamaged
	}
	if err != nil {
		s.logger.Warn("a file of the history is dropped", "file", path, "reason", err)
		s.remove(path)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putLocked(file)
	s.next, s.latest = max(s.next, file.Through+1), max(s.latest, file.ends())
}

func (s *Store) remove(path string) {
	if err := s.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.logger.Warn("a file of the history cannot be removed", "file", path, "error", err)
	}
}

func (s *Store) path(file *summary) string { return filepath.Join(s.dir, file.name()) }

func (s *Store) search(from uint64) (int, bool) {
	return slices.BinarySearchFunc(s.sealed, from, func(file summary, from uint64) int { return cmp.Compare(file.From, from) })
}

func (s *Store) putLocked(file summary) {
	if i, found := s.search(file.From); found {
		s.sealed[i] = file
	} else {
		s.sealed = slices.Insert(s.sealed, i, file)
	}
}

func (s *Store) drop(file summary) {
	s.mu.Lock()
	if i, found := s.search(file.From); found {
		s.sealed = slices.Delete(s.sealed, i, i+1)
	}
	s.mu.Unlock()
	s.remove(s.path(&file))
}

// files returns the summaries of all files, the open one too.
func (s *Store) files() []summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filesLocked()
}

func (s *Store) filesLocked() []summary {
	files := slices.Clone(s.sealed)
	if s.open != nil && s.open.Through >= s.open.From {
		files = append(files, s.open.summary)
	}
	return files
}

// Size returns the bytes on disk.
func (s *Store) Size() int64 { return sizeOf(s.files()) }

func sizeOf(files []summary) (size int64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}

// covers reports whether the events of an entry are recorded already, as they are when the log is replayed at a start.
func (s *Store) covers(index uint64) bool {
	return index < s.next || s.open != nil && index <= s.open.Through
}

// write lets add append to the open file. If there is none it starts one, at that time unless it continues the one before.
func (s *Store) write(now int64, add func(*writer) error) (err error) {
	if s.open == nil {
		if err := s.start(now); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return add(s.open)
}

func (s *Store) start(now int64) error {
	since := max(now, s.latest)
	if files := s.files(); len(files) > 0 && files[len(files)-1].Through+1 == s.next {
		since = files[len(files)-1].ends()
	}
	if err := s.fs.MakeDir(s.dir); err != nil {
		return err
	}
	w, err := create(s.fs, s.path(&summary{From: s.next}), s.cluster, s.next, since)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.open = w
	s.mu.Unlock()
	return s.fs.SyncDir(s.dir)
}

// mark says that all events up to an index have been written. A store that has no files needs no mark.
func (s *Store) mark(through uint64, now int64) error {
	if s.covers(through) || s.open == nil && len(s.files()) == 0 {
		return nil
	}
	return s.write(now, func(w *writer) error { return w.mark(through) })
}

func (s *Store) sync() error {
	if s.open == nil {
		return nil
	}
	return s.open.file.Sync()
}

// seal ends the open file, which has been marked.
func (s *Store) seal() error {
	if s.open == nil {
		return nil
	}
	file, err := s.open.seal()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putLocked(file)
	s.open, s.next = nil, file.Through+1
	return nil
}

// skipTo leaves a gap: it gives up what has not been marked, and goes on behind an index.
func (s *Store) skipTo(index uint64) {
	s.mu.Lock()
	w := s.open
	s.open, s.next = nil, max(s.next, index+1)
	s.mu.Unlock()
	if w != nil {
		_ = w.file.Close() // Loading it tells what became of the writes.
		s.adopt(s.path(&w.summary))
	}
}

// draft writes a whole file beside the others, and returns its summary for publish.
func (s *Store) draft(like summary, fill func(*writer) error) (summary, error) {
	path := s.path(&like) + draftSuffix
	if err := s.fs.MakeDir(s.dir); err != nil {
		return like, err
	}
	w, err := create(s.fs, path, s.cluster, like.From, like.Since)
	if err != nil {
		return like, err
	}
	if err = fill(w); err == nil {
		w.Latest = max(w.Latest, like.Latest)
		err = w.mark(like.Through)
	}
	if err != nil {
		_ = w.file.Close() // It is thrown away.
	} else if like, err = w.seal(); err == nil {
		return like, nil
	}
	s.remove(path)
	return like, err
}

// publish puts a draft in its place. A search sees either the old file with its summary, or the new.
func (s *Store) publish(file summary) error {
	s.mu.Lock()
	err := s.fs.Rename(s.path(&file)+draftSuffix, s.path(&file))
	if err == nil {
		s.putLocked(file)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.fs.SyncDir(s.dir)
}
