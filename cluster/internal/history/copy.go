package history

import (
	"context"
	"errors"
	"slices"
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
	wanted      wake.Signal
	asked, done atomic.Uint64
}

func (c *copier) want() {
	c.asked.Add(1)
	c.wanted.Raise()
}

// Copying reports whether the node has yet to fetch history from the others.
func (r *Recorder) Copying() bool { return r.copier.done.Load() < r.copier.asked.Load() }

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
	r.Sync()
	return listing{applied, s.files()}
}

func send(conn *link.Conn, s *Store, ask request) error {
	var frame []byte
	err := s.copyEvents(ask.File, func(e *Event) bool { return e.Index >= ask.From && e.Index <= ask.Through }, func(e *Event) error {
		frame = e.append(append(frame[:0], byte(eventFrame)))
		return conn.WriteFrame(frame)
	}, func(part []byte) error {
		frame = append(append(frame[:0], byte(partFrame)), part...)
		return conn.WriteFrame(frame)
	})
	if err == nil && !slices.ContainsFunc(s.files(), func(file summary) bool { return file.From == ask.File }) {
		err = ErrChanged // What was sent may be nothing.
	}
	if err != nil {
		return err
	}
	return conn.WriteFrame(nil)
}

// Copy fills the node's gaps from the other members whenever it may have some, until ctx ends.
func (r *Recorder) Copy(ctx context.Context, endpoint *link.Endpoint, others func() []link.Peer) {
	for r.copier.wanted.Await(ctx, 0) {
		for asked := r.copier.asked.Load(); r.copier.done.Load() < asked; {
			r.CatchUp()
			peers := others()
			complete := len(peers) == 0
			for _, peer := range peers {
				complete = r.copyFrom(ctx, endpoint, peer) == nil || complete
			}
			if complete {
				r.copier.done.Store(asked)
			} else if !wake.Sleep(ctx, copyRetry) {
				return
			}
		}
	}
}

var errBehind = errors.New("the other node is behind")

func (r *Recorder) copyFrom(ctx context.Context, endpoint *link.Endpoint, peer link.Peer) error {
	conn, err := endpoint.Dial(ctx, peer, LinkKind)
	if err != nil {
		return err
	}
	defer conn.Drop()
	defer context.AfterFunc(ctx, conn.Drop)()
	conn.SetPatience(copyPatience)
	for i := range r.stores() {
		if err := r.copyStore(conn, i); err != nil {
			return err
		}
	}
	return nil
}

// copyStore takes the newest files first, as far as the limit allows.
func (r *Recorder) copyStore(conn *link.Conn, number int) (err error) {
	s := r.stores()[number]
	r.writing.Lock()
	own := s.next // From here on the node records by itself.
	r.writing.Unlock()
	var theirs listing
	if err := conn.Call(request{Store: number}, &theirs); err != nil {
		return err
	}
	for _, file := range slices.Backward(theirs.Files) {
		for _, gap := range missing(file, s.files(), own) {
			if !r.hasRoom(s, file.Size) {
				return nil
			}
			if err := r.fetch(conn, s, request{number, file.From, gap.From, gap.Through}, gap); err != nil {
				return err
			}
		}
	}
	if theirs.Applied+1 < own {
		return errBehind
	}
	return nil
}

func (r *Recorder) hasRoom(s *Store, size int64) bool {
	r.mu.Lock()
	limit := r.pending.limit
	r.mu.Unlock()
	if s == r.Audit {
		limit = auditSize
	}
	return !r.short.Load() && s.Size()+size <= limit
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
		theirs.From, theirs.Since = file.Through+1, file.ends()
	}
	if theirs.From <= theirs.Through {
		gaps = append(gaps, summary{From: theirs.From, Through: theirs.Through, Since: theirs.Since})
	}
	return gaps
}

func (r *Recorder) fetch(conn *link.Conn, s *Store, ask request, gap summary) error {
	if err := conn.Send(ask); err != nil {
		return err
	}
	draft, err := s.draft(gap, func(w *writer) error {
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
	s.mustErase = true
	return s.erase()
}
