package recall

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// A tail misses what comes while so many messages, or bytes of topic messages, wait for it.
	tailLength = 4096
	tailBytes  = 8 << 20
	maxTails   = 16
	// tailPulse is how often a tail that sees nothing says so, which shows whether its reader is still there.
	tailPulse = 5 * time.Second
)

// tail watches messages arrive. Those who send them only ever leave a reference with it, or count it as missed.
type tail struct {
	*search
	buffer  *live.Buffer // for a topic
	passing chan passing
	bytes   atomic.Int64
	missed  atomic.Int64

	// Effects come in runs for one queue, so the last decision is kept.
	lastQueue *dispatch.Queue
	lastPlace string // empty if that queue is not watched
}

type passing struct {
	time  int64
	place string
	// A stored message has a source, and a topic message has data and waits for its gate.
	source *stored.Source
	ref    fsm.Ref
	size   int64
	data   []byte
	topic  message.Destination
	gate   uint64
}

// Tail shows see each message that arrives in a queue or is published to a topic, until ctx ends or see fails.
// It calls see with an empty Passing once it is watching, and then whenever it has been idle for a while.
func (r *Reader) Tail(ctx context.Context, ask report.Search, see func(*report.Passing) error) error {
	s, err := r.newSearch(&ask, access.Read)
	if err != nil {
		return err
	}
	t := &tail{search: s, passing: make(chan passing, tailLength)}
	if err := r.Session().Do(t.begin); err != nil {
		return err
	}
	defer r.Term.Do(t.end)
	for err = see(&report.Passing{}); err == nil; {
		select {
		case p := <-t.passing:
			err = t.show(ctx, &p, see)
		case <-time.After(tailPulse):
			err = see(&report.Passing{})
		case <-ctx.Done():
			return ctx.Err()
		case <-r.Term.Done():
			return refusal.ErrNotLeader
		}
		if len(t.passing) == 0 && err == nil && t.missed.Load() > 0 {
			err = see(&report.Passing{Missed: t.missed.Swap(0)})
		}
	}
	return err
}

func (t *tail) begin() error {
	r := t.reader
	switch {
	case t.pattern.IsZero() && t.query.Place == "":
		return refusal.BadDestination.Errorf("say which destination to watch")
	case len(r.archive.tails) >= maxTails:
		return refusal.LimitReached.Errorf("the broker has reached its limit of %d tails at once", maxTails)
	case r.archive.tails == nil:
		r.archive.tails = map[*tail]struct{}{}
	}
	r.archive.tails[t] = struct{}{}
	if t.pattern.Kind == message.Topic {
		t.buffer = r.Topics.Open(r.Session().Caller, t, nil)
		t.buffer.SetFilters([]fsm.Filter{{Pattern: t.pattern.Name}})
	}
	return nil
}

func (t *tail) end() {
	if delete(t.reader.archive.tails, t); t.buffer != nil {
		t.buffer.Close()
	}
}

// Applied shows the tails what a batch has stored. It expects the lock.
func (a *Archive) Applied(effects []fsm.Effect) {
	if len(a.tails) == 0 {
		return
	}
	for t := range a.tails {
		for i := 0; i < len(effects) && t.buffer == nil; i++ {
			if effects[i].Kind == fsm.Stored {
				t.stored(&effects[i])
			}
		}
	}
}

func (t *tail) stored(e *fsm.Effect) {
	r := t.reader
	if t.lastQueue == nil || t.lastQueue.ID != e.Queue {
		q := r.Catalog.ByID(e.Queue)
		if t.lastQueue, t.lastPlace = q, ""; q != nil && q.Role != fsm.Schedule && t.includes(q) {
			if name := dispatch.PlaceName(q.AdminName()); t.query.Place == "" || t.query.Place == name {
				t.lastPlace = name
			}
		}
	}
	if t.lastPlace == "" {
		return
	}
	if ref, ok := t.lastQueue.Messages().Find(e.ID); ok {
		t.offer(passing{time: r.Term.Now(), place: t.lastPlace, source: t.lastQueue.Source(), ref: ref, size: r.Term.State.Size(&ref) - int64(ref.Blob.Size)})
	}
}

// TakeLive makes a tail a live.Consumer that always has room.
func (t *tail) TakeLive() {
	for t.buffer.HasWaiting() {
		m := t.buffer.Pop()
		if t.bytes.Load() < tailBytes {
			t.offer(passing{time: t.reader.Term.Now(), place: m.Destination.String(), data: m.Data, topic: m.Destination, gate: m.Gate, size: int64(m.Large.Size())})
		} else {
			t.missed.Add(1)
		}
		t.buffer.Release(m)
	}
}

func (t *tail) offer(p passing) {
	select {
	case t.passing <- p:
		t.bytes.Add(int64(len(p.data)))
	default:
		t.missed.Add(1)
	}
}

func (t *tail) show(ctx context.Context, p *passing, see func(*report.Passing) error) (err error) {
	r := t.reader
	t.bytes.Add(-int64(len(p.data)))
	show := func(ref *fsm.Ref, m *message.Message) {
		// The rights may have changed since the tail began.
		mayRead := p.source != nil && p.source.Role == fsm.Subscription || r.Session().Require(access.Read, m.Destination) == nil
		if !mayRead || !r.Session().User.Valid() || !t.selector.Matches(m, 0) {
			return
		}
		seen := report.Passing{Time: timeOf(p.time), Place: p.place, Stored: report.Stored{Message: m, BodySize: int64(len(m.Body)) + p.size}}
		if ref.ID != 0 {
			seen.Stored.ID = operate.FormatID(ref.ID)
		}
		err = see(&seen)
	}
	if p.source != nil {
		if unreadable := r.Reader.Each(p.source, []fsm.Ref{p.ref}, show); unreadable != nil {
			return unreadable
		}
		return err
	}
	if p.gate != 0 {
		if err := r.Term.DoAndWait(func(w commit.Waiter) error { return w.AwaitCommit(ctx, p.gate) }); err != nil {
			return err
		}
	}
	var m message.Message
	if err := m.Decode(p.data); err != nil {
		return err
	}
	m.Destination = p.topic
	show(&fsm.Ref{}, &m)
	return err
}
