package broker

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// One page of a browse ends early at either of these.
const (
	maxBrowseTime  = time.Second
	maxBrowseBytes = 32 << 20
)

func formatID(id fsm.MessageID) string { return strconv.FormatUint(uint64(id), 10) }

func parseID(text string) (fsm.MessageID, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if id := fsm.MessageID(n); err == nil && id != 0 && id.Priority() < priorities {
		return id, nil
	}
	return 0, refuse(Invalid, "%.60q is not the id of a stored message; to pick one by its message id, use the selector JMSMessageID = '...'", text)
}

func parseSelector(text string) (*selector.Selector, error) {
	parsed, err := selector.Parse(text)
	if err != nil {
		return nil, refuse(BadSelector, "%v", err)
	}
	return parsed, nil
}

// page returns up to limit messages behind after, in the order of delivery, leaving out those newer than last.
func (q *queue) page(after, last fsm.MessageID, limit int) (refs []fsm.Ref) {
	priority := message.MaxPriority
	if after != 0 {
		priority = after.Priority()
	}
	for ; priority >= 0; priority, after = priority-1, 0 {
		for ref := range q.messages().After(priority, after) {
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
func (q *queue) stateOf(ref *fsm.Ref, now int64) report.Stored {
	stored := report.Stored{State: report.StateWaiting, Deliveries: deliveriesOf(ref)}
	for _, part := range q.broker.state.Parts(ref) {
		stored.BodySize += int64(part.PayloadSize())
	}
	switch {
	case q.Role == fsm.Schedule:
		stored.State, stored.Due = report.StateScheduled, time.UnixMilli(ref.Deadline)
	case ref.NotBefore > now:
		stored.State, stored.Due = report.StateDelayed, time.UnixMilli(ref.NotBefore)
	case q.held.has(ref.ID):
		stored.State = report.StateInFlight
	}
	return stored
}

// Browse shows a page of messages to visit, each good only during the call, and returns where the next
// page starts, or nothing at the end. A page is bounded in time and size, so it may be short or empty.
func (a *Admin) Browse(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	w := &adminBrowser{admin: a, ask: ask, visit: visit}
	if w.filter, err = parseSelector(ask.Selector); err != nil {
		return "", err
	}
	if ask.After != "" {
		if w.after, err = parseID(ask.After); err != nil {
			return "", err
		}
	}
	for start := time.Now(); ; {
		if more, err := w.step(); err != nil || !more {
			return "", err
		}
		if w.isFull() || time.Since(start) > maxBrowseTime || ctx.Err() != nil {
			return formatID(w.after), ctx.Err()
		}
	}
}

type adminBrowser struct {
	admin       *Admin
	ask         report.Browse
	filter      *selector.Selector
	visit       func(*report.Stored)
	after       fsm.MessageID
	shown, size int
}

func (w *adminBrowser) isFull() bool {
	return w.shown >= max(w.ask.Limit, 1) || w.size >= maxBrowseBytes
}

// step reads the next messages, and reports whether any are behind them. It is called without the lock.
func (w *adminBrowser) step() (more bool, err error) {
	b := w.admin.broker
	length := b.config.Limits.PageSize
	if w.filter == nil {
		length = min(length, max(w.ask.Limit-w.shown, 1))
	}
	b.lock()
	q, err := w.admin.findQueue(w.ask.Destination, w.ask.Scheduled, access.Read)
	if err != nil {
		b.unlock()
		return false, err
	}
	refs, now := q.page(w.after, math.MaxUint64, length+1), nowMillis()
	more, refs = len(refs) > length, refs[:min(len(refs), length)]
	states := make(map[fsm.MessageID]report.Stored, len(refs))
	for i := range refs {
		states[refs[i].ID] = q.stateOf(&refs[i], now)
	}
	b.unlock()

	err = b.readEach(q, refs, func(ref *fsm.Ref, m *message.Message) {
		if w.isFull() {
			more = true
			return
		}
		if w.after = ref.ID; w.filter.Matches(m, deliveriesOf(ref)) {
			stored := states[ref.ID]
			stored.ID, stored.Message, stored.BodySize = formatID(ref.ID), m, stored.BodySize+int64(len(m.Body))
			w.shown, w.size = w.shown+1, w.size+int(ref.Blob.Size)
			w.visit(&stored)
		}
	})
	if !w.isFull() && len(refs) > 0 {
		w.after = refs[len(refs)-1].ID // It may have been collected.
	}
	return more, err
}

// Message returns a stored or scheduled message with its whole body.
func (a *Admin) Message(destination, id string) (*message.Message, error) {
	b := a.broker
	gone := refuse(NotFound, "%.200q has no message %s", destination, id)
	b.lock()
	q, ref, err := a.findMessage(destination, id)
	parts := b.state.Parts(&ref)
	b.unlock()
	if err != nil {
		return nil, err
	}
	if q == nil {
		return nil, gone
	}
	m := new(message.Message)
	payload, err := b.term.Read(ref.Blob)
	if err == nil {
		err = present(m, payload, &ref, q)
	}
	if err == nil {
		err = b.readParts(m, parts)
	}
	switch {
	case errors.Is(err, cluster.ErrGone):
		return nil, gone
	case err != nil:
		return nil, b.unreadable(err)
	default:
		return m, nil
	}
}

// findMessage returns no queue if the message is not there.
func (a *Admin) findMessage(destination, idText string) (*queue, fsm.Ref, error) {
	p, err := a.find(destination, access.Read)
	if err != nil {
		return nil, fsm.Ref{}, err
	}
	id, err := parseID(idText)
	for _, q := range []*queue{p.queue, p.schedule} {
		if q == nil || err != nil {
			continue
		}
		if ref, ok := q.messages().Find(id); ok {
			return q, ref, nil
		}
	}
	return nil, fsm.Ref{}, err
}
