package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// ErrChanged means that an event is no longer where a search found it.
var ErrChanged = errors.New("the history was trimmed or erased meanwhile")

// Query picks events. A zero field picks all, and all but the times are found by index.
type Query struct {
	// IDs are message ids, of which an event's message has one.
	IDs           []string
	CorrelationID string
	Place         string
	Kinds         []fsm.EventKind
	// Since and Until are in Unix milliseconds, and both included.
	Since, Until int64
}

// keys returns lists of keys, of each of which a zone needs one.
func (q *Query) keys() (all [][]key) {
	var ids, kinds []key
	for _, id := range q.IDs {
		ids = append(ids, idKey([]byte(id)))
	}
	for _, kind := range q.Kinds {
		kinds = append(kinds, kindKey(kind))
	}
	// With more keys than rows, every zone would pass anyway.
	if len(ids) > 0 && len(ids) <= filterWords {
		all = append(all, ids)
	}
	if q.CorrelationID != "" {
		all = append(all, []key{correlationKey(q.CorrelationID)})
	}
	if q.Place != "" {
		all = append(all, []key{placeKey(q.Place)})
	}
	if len(kinds) > 0 {
		all = append(all, kinds)
	}
	return all
}

func (q *Query) overlaps(earliest, latest int64) bool {
	return latest >= q.Since && (q.Until == 0 || earliest <= q.Until)
}

// matcher is a Query ready to be asked about each event.
type matcher struct {
	*Query
	ids     map[string]bool
	scratch []byte
}

func newMatcher(q *Query) *matcher {
	m := &matcher{Query: q, ids: map[string]bool{}}
	for _, id := range q.IDs {
		m.ids[id] = true
	}
	return m
}

func (m *matcher) matches(e *Event) (matches bool) {
	if !m.overlaps(e.Time, e.Time) || m.Place != "" && e.Place != m.Place || len(m.Kinds) > 0 && !slices.Contains(m.Kinds, e.Kind) ||
		m.CorrelationID != "" && e.Message.CorrelationID != m.CorrelationID {
		return false
	}
	if len(m.ids) == 0 {
		return true
	}
	e.eachID(&m.scratch, func(id []byte) { matches = matches || m.ids[string(id)] })
	return matches
}

// Search shows visit the events that a query picks, in the order of the log, each good only during the call.
// It stops at visit's first error. It reads from disk, and holds no lock meanwhile.
func (s *Store) Search(ctx context.Context, q Query, visit func(*Event) error) error {
	var (
		e    Event
		in   frames
		m    = newMatcher(&q)
		gone []summary
	)
	for _, listed := range s.files() {
		if listed.isEmpty() || !q.overlaps(listed.Earliest, listed.Latest) {
			continue
		}
		err := s.read(listed, &q, func(file disk.File, part stretch) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return scan(in.reset(file, part.start, part.end, zoneSize), &e, func(offset int64) error {
				if e.At = (Position{listed.From, offset}); !m.matches(&e) {
					return nil
				}
				return visit(&e)
			}, nil)
		})
		if errors.Is(err, errFileGone) {
			gone = append(gone, listed)
		} else if err != nil {
			return err
		}
	}
	// Coverage tells of what has gone, but not once it is back.
	for _, file := range gone {
		if slices.ContainsFunc(s.files(), func(f summary) bool { return !f.isEmpty() && f.From <= file.Through && f.Through >= file.From }) {
			return ErrChanged
		}
	}
	return nil
}

var errFileGone = errors.New("a file of the history is no longer as it was listed")

// read calls visit for each stretch of a file that may hold what a query picks.
func (s *Store) read(listed summary, q *Query, visit func(disk.File, stretch) error) error {
	file, found, parts, err := s.openFile(listed.From, q)
	if file == nil {
		return cmp.Or(err, errFileGone)
	}
	defer func() { _ = file.Close() }()
	if found.Through < listed.Through || found.wasEmptied() {
		return errFileGone
	}
	if parts == nil && found.zones > 0 {
		parts, err = candidates(storedIndex{file, found.end, found.zones}, found.zones, found.end, q)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		if parts[i].start < found.end {
			err = visit(file, stretch{parts[i].start, min(parts[i].end, found.end)})
		}
	}
	return s.checked(&found, err)
}

// openFile also returns the candidates, which then are not nil, of the file whose index is in memory.
func (s *Store) openFile(from uint64, q *Query) (file disk.File, found summary, parts []stretch, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, sealed := s.search(from); sealed {
		found = s.sealed[i]
	} else if w := s.open; w == nil || w.From != from {
		return nil, found, nil, nil
	} else if found = w.summary; q != nil {
		parts, _ = candidates(&w.index, w.zones, w.end, q) // Memory does not fail.
		parts = append([]stretch{}, parts...)
	}
	file, err = s.fs.Open(s.path(&found), disk.Read)
	return file, found, parts, err
}

// checked has a file replaced if err says that it is damaged.
func (s *Store) checked(file *summary, err error) error {
	if !errors.Is(err, errDamaged) {
		return err
	}
	s.mu.Lock()
	s.damaged = append(s.damaged, file.From)
	s.mu.Unlock()
	s.damage()
	return fmt.Errorf("%s cannot be read, and is being copied from another node, so try again: %w", s.path(file), err)
}

// Fetcher reads events where a search found them, with their whole bodies. It keeps its last file open until Close.
type Fetcher struct {
	store *Store
	file  disk.File
	found summary
	in    frames
}

// Fetcher returns a new Fetcher.
func (s *Store) Fetcher() *Fetcher { return &Fetcher{store: s} }

// FetchStart reads the event that a search found at a position, with the start of its body.
func (f *Fetcher) FetchStart(at Position, id fsm.MessageID, e *Event) (err error) {
	if f.file == nil || f.found.From != at.file || at.offset >= f.found.end {
		f.Close()
		if f.file, f.found, _, err = f.store.openFile(at.file, nil); f.file == nil {
			return errors.Join(ErrChanged, err)
		}
	}
	const usualSize = 4 << 10
	kind, content, err := f.in.reset(f.file, at.offset, f.found.end, usualSize).next()
	if err != nil || kind != eventFrame || e.decode(slices.Clone(content)) != nil || e.ID != id {
		return ErrChanged
	}
	return nil
}

// FetchRest follows FetchStart, and shows use the other parts of the body.
func (f *Fetcher) FetchRest(e *Event, use func(part []byte)) error {
	for size := int64(len(e.Message.Body)); e.HasBody && size < e.BodySize; {
		kind, part, err := f.in.next()
		if err != nil || kind != partFrame {
			return f.store.checked(&f.found, errDamaged)
		}
		use(part)
		size += int64(len(part))
	}
	return nil
}

// Close closes the Fetcher's file.
func (f *Fetcher) Close() {
	if f.file != nil {
		_ = f.file.Close() // It was only read.
		f.file = nil
	}
}
