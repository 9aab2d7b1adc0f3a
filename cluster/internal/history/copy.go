package history

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

// LinkKind is the kind of connection on which nodes copy history.
const LinkKind link.Kind = "history"

const (
	copyPatience = 30 * time.Second
	copyRetry    = time.Second
)

// copier knows whether the node may lack history that others have.
type copier struct {
	wanted wake.Signal
	retry  time.Duration
	// Each doubt counts asked up. Copied follows when the members that answer have been asked, and settled when all have.
	asked, copied, settled atomic.Uint64
	fetching               atomic.Bool
}

func (c *copier) want() {
	c.asked.Add(1)
	c.wanted.Raise()
}

// Copying reports whether the node has yet to fetch history from the members that it can reach.
func (r *Recorder) Copying() bool {
	return r.copier.copied.Load() < r.copier.asked.Load() || r.copier.fetching.Load()
}

// request asks for a listing of a store or, if it names a file, for that one's events within some entries.
type request struct {
	Store               int
	File, From, Through uint64
}

type listing struct {
	Applied uint64
	Files   []summary
}

// Serve answers another node. Events travel in frames that begin with their kind, and an empty frame ends them.
func (r *Recorder) Serve(conn *link.Conn) {
	conn.SetPatience(copyPatience)
	for {
		var ask request
		if conn.Receive(&ask) != nil || ask.Store < 0 || ask.Store >= len(r.stores()) {
			return
		}
		var err error
		if s := r.stores()[ask.Store]; ask.File == 0 {
			err = conn.Send(r.list(s))
		} else {
			err = send(conn, s, ask)
		}
		if err != nil {
			return
		}
	}
}

func (r *Recorder) list(s *Store) listing {
	r.mu.Lock()
	applied := r.pending.through
	r.mu.Unlock()
	r.catchUp(marked)
	return listing{applied, s.files()}
}

func send(conn *link.Conn, s *Store, ask request) error {
	var frame []byte
	listed := summary{From: ask.File, Through: ask.Through}
	err := s.copyEvents(listed, func(e *Event) bool { return e.Index >= ask.From && e.Index <= ask.Through }, func(e *Event) error {
		frame = e.append(append(frame[:0], byte(eventFrame)))
		return conn.WriteFrame(frame)
	}, func(part []byte) error {
		frame = append(append(frame[:0], byte(partFrame)), part...)
		return conn.WriteFrame(frame)
	})
	if err != nil {
		return err
	}
	return conn.WriteFrame(nil)
}

// Copy fills the node's gaps from the other members whenever it may have some, until ctx ends.
// Any one of them may hold the last copy, so it goes on until all have answered in one round.
func (r *Recorder) Copy(ctx context.Context, endpoint *link.Endpoint, others func() (peers []link.Peer, known bool)) {
	c := &r.copier
	for c.wanted.Await(ctx, 0) {
		for asked := c.asked.Load(); c.settled.Load() < asked; asked = c.asked.Load() {
			r.CatchUp()
			peers, known := others()
			answered, failed := 0, false
			for _, peer := range peers {
				if err := r.copyFrom(ctx, endpoint, peer); err == nil {
					answered++
				} else if !errors.Is(err, errNoAnswer) {
					failed = true
				}
			}
			if c.fetching.Store(failed); answered > 0 || known && len(peers) == 0 {
				c.copied.Store(asked)
			}
			allAnswered := known && answered == len(peers)
			if allAnswered {
				c.settled.Store(asked)
			}
			// On a disk that fails, each round raises the next doubt.
			if (!allAnswered || r.failing.Load()) && !wake.Sleep(ctx, c.retry) {
				return
			}
		}
	}
}

var errNoAnswer = errors.New("the other node is silent, or behind")

func (r *Recorder) copyFrom(ctx context.Context, endpoint *link.Endpoint, peer link.Peer) error {
	conn, err := endpoint.Dial(ctx, peer, LinkKind)
	if err != nil {
		return errNoAnswer
	}
	defer conn.Drop()
	defer context.AfterFunc(ctx, conn.Drop)()
	conn.SetPatience(copyPatience)
	var behind error
	for i, s := range r.stores() {
		s.mu.Lock()
		own := s.next // From here on the node records by itself.
		s.mu.Unlock()
		var theirs listing
		if conn.Call(request{Store: i}, &theirs) != nil {
			return errNoAnswer
		}
		if err := r.copyStore(conn, i, theirs.Files, own); err != nil {
			return err
		}
		if theirs.Applied+1 < own {
			behind = errNoAnswer
		}
	}
	return behind
}

// copyStore takes the newest files first, as far as the limit allows.
func (r *Recorder) copyStore(conn *link.Conn, number int, theirs []summary, before uint64) error {
	s, now := r.stores()[number], r.options.Now().UnixMilli()
	oldestAlive := slices.IndexFunc(theirs, func(file summary) bool { return file.Until > now })
	for i, file := range slices.Backward(theirs) {
		expired := file.Until <= now
		if file.wasEmptied() && !expired {
			continue // by a clock that is ahead
		}
		for _, gap := range slices.Backward(missing(file, s.files(), before)) {
			own := s.files()
			older := sort.Search(len(own), func(j int) bool { return own[j].From > gap.From })
			trimmedAtOnce := (i < oldestAlive || oldestAlive < 0) && older == 0 && len(own) > 0
			// Older files make way, or a store at its limit could never close a gap.
			if trimmedAtOnce || sizeOf(own[older:])+file.Size > r.roomFor(s) {
				return nil
			}
			fill := func(w *writer) error { return receive(conn, request{number, file.From, gap.From, gap.Through}, w) }
			if expired {
				fill = func(w *writer) error {
					w.Latest, w.Until = file.Latest, file.Until
					return nil
				}
			}
			if err := r.add(s, gap, fill); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Recorder) roomFor(s *Store) int64 {
	if s == r.Audit {
		return auditSize
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(r.pending.limit, r.room.Load())
}

// missing returns the parts of another node's file that lie before an entry and in none of the own files.
func missing(theirs summary, own []summary, before uint64) (gaps []summary) {
	theirs.Through = min(theirs.Through, before-1)
	for _, file := range own {
		if file.Through < theirs.From || file.From > theirs.Through {
			continue
		}
		if file.From > theirs.From {
			gaps = append(gaps, summary{From: theirs.From, Through: file.From - 1, Since: theirs.Since})
		}
		theirs.From, theirs.Since = file.Through+1, max(theirs.Since, file.ends())
	}
	if theirs.From <= theirs.Through {
		gaps = append(gaps, summary{From: theirs.From, Through: theirs.Through, Since: theirs.Since})
	}
	return gaps
}

func receive(conn *link.Conn, ask request, w *writer) error {
	if err := conn.Send(ask); err != nil {
		return err
	}
	for e := new(Event); ; {
		frame, err := conn.ReadFrame(maxFrameSize)
		switch {
		case err != nil || len(frame) == 0:
			return err
		case frameKind(frame[0]) == partFrame:
			err = w.addPart(frame[1:])
		case e.decode(frame[1:]) != nil:
			err = errDamaged
		default:
			err = w.add(e)
		}
		if err != nil {
			return err
		}
	}
}

// add closes a gap with a new file.
func (r *Recorder) add(s *Store, gap summary, fill func(*writer) error) error {
	r.copier.fetching.Store(true)
	erases := false
	draft, err := s.draft(gap, func(w *writer) error {
		defer func() { erases = w.erases }()
		return fill(w)
	})
	if err != nil {
		return err
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := s.publish(draft); err != nil {
		return err
	}
	r.work.Raise()
	s.mustErase = s.mustErase || s.hasErasures || erases // Looking costs a read of every file.
	return s.erase()
}
