package operate

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// One page of a browse ends early at either of these.
const (
	maxBrowseTime  = time.Second
	maxBrowseBytes = 32 << 20
)

// FormatID returns the id by which operators know a stored message.
func FormatID(id fsm.MessageID) string { return strconv.FormatUint(uint64(id), 10) }

func parseID(text string) (fsm.MessageID, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if id := fsm.MessageID(n); err == nil && id != 0 && id.Priority() <= message.MaxPriority {
		return id, nil
	}
	return 0, refusal.Invalid.Errorf("%.60q is not the id of a stored message; to pick one by its message id, use the selector JMSMessageID = '...'", text)
}

func parseSelector(text string) (*selector.Selector, error) {
	parsed, err := selector.Parse(text)
	if err != nil {
		return nil, refusal.BadSelector.Errorf("%v", err)
	}
	return parsed, nil
}

// Page returns up to limit messages behind after, in the order of delivery, leaving out those newer than last. It expects the lock.
func Page(q *dispatch.Queue, after, last fsm.MessageID, limit int) (refs []fsm.Ref) {
	priority := message.MaxPriority
	if after != 0 {
		priority = after.Priority()
	}
	for ; priority >= 0; priority, after = priority-1, 0 {
		for ref := range q.Messages().After(priority, after) {
			if len(refs) == limit {
				return refs
			}
			if ref.ID > last {
				break
			}
			refs = append(refs, ref)
		}
	}
	return refs
}

// stateOf describes a message but for its content. BodySize is that of the parts behind its first blob.
func (o *Operator) stateOf(q *dispatch.Queue, ref *fsm.Ref, now int64) report.Stored {
	state := report.Stored{State: report.StateWaiting, Deliveries: stored.Deliveries(ref)}
	for _, part := range o.Term.State.Parts(ref) {
		state.BodySize += int64(part.PayloadSize())
	}
	switch {
	case q.Role == fsm.Schedule:
		state.State, state.Due = report.StateScheduled, time.UnixMilli(ref.Deadline)
	case ref.NotBefore > now:
		state.State, state.Due = report.StateDelayed, time.UnixMilli(ref.NotBefore)
	case q.IsHeld(ref.ID):
		state.State = report.StateInFlight
	}
	return state
}

// Browse shows a page of messages to visit, and returns where the next page starts.
func (o *Operator) Browse(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	w := &browser{Operator: o, ask: ask, visit: visit, causes: causes{Operator: o}}
	if w.filter, err = parseSelector(ask.Selector); err != nil {
		return "", err
	}
	if w.after, err = parseCursor(ask.After); err != nil {
		return "", err
	}
	for start := time.Now(); ; {
		switch more, err := w.step(ctx); {
		case err != nil || !more:
			return "", err
		case !w.isFull() && time.Since(start) <= maxBrowseTime && ctx.Err() == nil:
		case ask.Scheduled:
			return formatDueCursor(&w.after), ctx.Err()
		default:
			return FormatID(w.after.ID), ctx.Err()
		}
	}
}

// browser is one page of a browse.
type browser struct {
	*Operator
	ask         report.Browse
	filter      *selector.Selector
	causes      causes
	visit       func(*report.Stored)
	after       fsm.Ref
	due         []fsm.Ref // of a schedule, those that come next
	shown, size int
}

func (w *browser) isFull() bool {
	return w.shown >= max(w.ask.Limit, 1) || w.size >= maxBrowseBytes
}

// next returns the queue, and up to length of its messages behind those that have been looked at.
func (w *browser) next(ctx context.Context, length int) (q *dispatch.Queue, refs []fsm.Ref, err error) {
	w.Term.Do(func() {
		if q, err = w.FindQueue(w.ask.Destination, w.ask.Scheduled, access.Read); err == nil && !w.ask.Scheduled {
			refs = Page(q, w.after.ID, anyMessage, length)
		}
	})
	if err != nil || !w.ask.Scheduled {
		return q, refs, err
	}
	for len(w.due) > 0 && byDue(w.due[0], w.after) <= 0 {
		w.due = w.due[1:]
	}
	if ahead := length; len(w.due) < length {
		if w.filter != nil {
			ahead = max(length, dueLookAhead)
		}
		w.due, err = w.nextDue(ctx, q, w.after, ahead)
	}
	return q, w.due[:min(len(w.due), length)], err
}

// step reads the next messages, and reports whether any are behind them.
func (w *browser) step(ctx context.Context) (more bool, err error) {
	length := w.Settings.Limits().PageSize
	if w.filter == nil && w.ask.Group == (report.Group{}) {
		length = min(length, max(w.ask.Limit-w.shown, 1))
	}
	q, refs, err := w.next(ctx, length+1)
	if err != nil || len(refs) == 0 {
		return false, err
	}
	more, refs = len(refs) > length, refs[:min(len(refs), length)]
	wanted, err := w.causes.among(refs, w.ask.Group)
	if err != nil {
		return false, err
	}
	states := map[fsm.MessageID]report.Stored{}
	w.Term.Do(func() {
		for i, now := 0, w.Term.Now(); i < len(wanted); i++ {
			states[wanted[i].ID] = w.stateOf(q, &wanted[i], now)
		}
	})
	err = w.Reader.Each(q.Source(), wanted, func(ref *fsm.Ref, m *message.Message) {
		if w.isFull() {
			return
		}
		if w.after = *ref; w.filter.Matches(m, stored.Deliveries(ref)) {
			shown := states[ref.ID]
			shown.ID, shown.Message, shown.BodySize = FormatID(ref.ID), m, shown.BodySize+int64(len(m.Body))
			w.shown, w.size = w.shown+1, w.size+int(ref.Blob.Size)
			w.visit(&shown)
		}
	})
	last := refs[len(refs)-1]
	if !w.isFull() {
		w.after = last // It may have been collected.
	}
	return more || w.after.ID != last.ID, err
}

// Message returns a stored or scheduled message. A large body can be read for as long as the message is there.
func (o *Operator) Message(destination, id string) (shown report.Stored, err error) {
	var (
		q     *dispatch.Queue
		ref   fsm.Ref
		parts []fsm.Blob
	)
	o.Term.Do(func() {
		if q, ref, err = o.findMessage(destination, id); q != nil {
			shown, parts = o.stateOf(q, &ref, o.Term.Now()), o.Term.State.Parts(&ref)
		}
	})
	if err != nil {
		return shown, err
	}
	if q != nil {
		m := new(message.Message)
		if shown.Large, err = o.Reader.Message(m, &ref, parts, q.Source()); err == nil {
			shown.ID, shown.Message, shown.BodySize = FormatID(ref.ID), m, int64(len(m.Body)+shown.Large.Size())
			return shown, nil
		}
	}
	if q == nil || errors.Is(err, stored.ErrGone) {
		return shown, refusal.NotFound.Errorf("%.200q has no message %s", destination, id)
	}
	return shown, o.Reader.Unreadable(err)
}

// findMessage returns no queue if the message is not there.
func (o *Operator) findMessage(destination, idText string) (*dispatch.Queue, fsm.Ref, error) {
	p, err := o.find(destination, access.Read)
	if err != nil {
		return nil, fsm.Ref{}, err
	}
	id, err := parseID(idText)
	for _, q := range []*dispatch.Queue{p.queue, p.schedule} {
		if q == nil || err != nil {
			continue
		}
		if ref, ok := q.Messages().Find(id); ok {
			return q, ref, nil
		}
	}
	return nil, fsm.Ref{}, err
}
