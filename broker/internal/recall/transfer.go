package recall

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// importSpace has, for each import, how many of its messages have been sent.
	importSpace  = "import"
	maxImportKey = 256
)

// ExportHistory shows visit each message that a search picks among those that left a queue, with its whole body.
func (r *Reader) ExportHistory(ctx context.Context, ask report.Search, visit func(*report.Stored) error) (report.Coverage, error) {
	s, err := r.newSearch(&ask, access.Read)
	if err != nil {
		return report.Coverage{}, err
	}
	store := r.archive.History.Messages()
	s.query.Until = cmp.Or(s.query.Until, s.now)
	covers := s.coverage(store)
	err = s.eachDeparture(ctx, store, "", func(e *cluster.Event, large *memory.Body, _ bool) error {
		return visit(&report.Stored{ID: operate.FormatID(e.ID), Deliveries: e.Deliveries, Message: &e.Message, BodySize: e.BodySize, Large: large})
	})
	recheck(&covers, store, s.now)
	return covers, err
}

// ExportWaiting is ExportHistory for the messages that are in the queue now. Its times are those of their arrival.
func (r *Reader) ExportWaiting(ctx context.Context, ask report.Search, visit func(*report.Stored) error) error {
	s, err := r.newSearch(&ask, access.Read)
	if err != nil {
		return err
	}
	var q *dispatch.Queue
	var last fsm.MessageID
	err = r.Session().Do(func() (err error) {
		last = r.Term.LastStored()
		q, err = r.FindQueue(ask.Destination, false, access.Read)
		return err
	})
	for after, more := fsm.MessageID(0), true; more && err == nil; {
		var refs []fsm.Ref
		parts := map[fsm.MessageID][]fsm.Blob{}
		err = r.Session().Do(func() error {
			refs = operate.Page(q, after, last, waitingPage)
			for i := range refs {
				after, parts[refs[i].ID] = refs[i].ID, r.Term.State.Parts(&refs[i])
			}
			return ctx.Err()
		})
		if more = len(refs) > 0; err == nil {
			err = s.exportPage(q, refs, parts, visit)
		}
	}
	return err
}

func (s *search) exportPage(q *dispatch.Queue, refs []fsm.Ref, parts map[fsm.MessageID][]fsm.Blob, visit func(*report.Stored) error) (failed error) {
	reader := s.reader.Reader
	err := reader.Each(q.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
		if failed != nil || ref.ID.Time() < s.query.Since || !s.picksWaiting(s.query.Place, ref, m) {
			return
		}
		shown := report.Stored{ID: operate.FormatID(ref.ID), Deliveries: stored.Deliveries(ref), Message: m}
		if len(parts[ref.ID]) > 0 {
			m.Body = nil
			shown.Large, failed = reader.Spooled(ref.Blob, parts[ref.ID])
			defer shown.Large.Release()
		}
		if shown.BodySize = int64(len(m.Body) + shown.Large.Size()); errors.Is(failed, stored.ErrGone) {
			failed = nil // It was consumed meanwhile.
		} else if failed == nil {
			failed = visit(&shown)
		}
	})
	return errors.Join(failed, err)
}

// CheckImport says whether messages of up to that size could be sent to d. It needs no lock.
func (r *Reader) CheckImport(d message.Destination, largest int) error {
	if limit := r.Settings.Limits().MaxMessageSize; largest > limit {
		return refusal.TooLarge.Errorf("a message of %d bytes is over the size limit of %d", largest, limit)
	}
	_, err := r.Session().SendableParts(nil, d)
	return err
}

// Import sends the messages of a file from a place in it on, unless the key's import has come to another place.
// It returns how many of the file's messages have been sent in all.
func (r *Reader) Import(ctx context.Context, key string, first int64, messages []report.Importing) (sent int64, err error) {
	if key == "" || len(key) > maxImportKey {
		return 0, refusal.Invalid.Errorf("an import needs a key of 1 to %d bytes", maxImportKey)
	}
	err = r.resend(ctx, func(s *resender) error {
		r.Term.Do(func() { sent, _ = strconv.ParseInt(r.Term.State.Note(importSpace, key), 10, 64) }) // None is zero.
		if sent != first || len(messages) == 0 {
			return nil
		}
		for _, m := range messages {
			if err := s.send(&publish.Send{Message: m.Message, Fresh: !m.DropDuplicate}, func() {}); err != nil {
				return err
			}
		}
		total := first + int64(len(messages))
		r.Term.Do(func() { s.tx.SetNote(importSpace, key, strconv.FormatInt(total, 10)) })
		if err := s.commit(); err != nil {
			return err
		}
		sent = total
		return nil
	})
	return sent, err
}
