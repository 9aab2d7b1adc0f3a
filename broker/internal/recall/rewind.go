package recall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const sampleLength = 10

// rewinding is one run of a rewind.
type rewinding struct {
	*resender
	ask    *report.Rewind
	target string          // by its name in the history
	queue  *dispatch.Queue // nil until the first message, so that a rewind of nothing creates nothing
	tell   func(report.Rewound)

	done, sending report.Rewound // sending adds what is not committed yet
}

// Rewind puts messages from the history back in a queue. It calls tell after each commit.
func (r *Reader) Rewind(ctx context.Context, ask report.Rewind, tell func(report.Rewound)) (report.Rewound, error) {
	w := &rewinding{ask: &ask, tell: tell, sending: report.Rewound{Ended: map[report.Happening]int64{}, Sample: []string{}}}
	w.done = w.sending
	if ask.Since.IsZero() {
		return w.done, refusal.Invalid.Errorf("say since when to rewind")
	}
	s, err := r.newSearch(&ask.Search, access.Read, access.Admin)
	if err != nil {
		return w.done, err
	}
	s.query.Until = s.until() // What is consumed from here on is not part of it.
	run := func(sender *resender) error {
		w.resender = sender
		return w.run(ctx, s)
	}
	if ask.DryRun {
		err = run(&resender{Reader: r})
	} else {
		err = r.resend(ctx, run)
	}
	return w.done, err
}

func (w *rewinding) run(ctx context.Context, s *search) error {
	if s.query.Place != "" {
		if err := w.Session().Do(func() error { return w.checkTarget(cmp.Or(w.ask.To, s.query.Place)) }); err != nil {
			return err
		}
	}
	if w.archive.History.State() == cluster.HistoryCopying && !w.ask.DryRun {
		return refusal.InUse.Errorf("the leader is still copying history from the other nodes, and so cannot tell what is back already: try again soon")
	}
	store := w.archive.History.Messages()
	w.sending.Covers = s.coverage(store)
	err := s.eachDeparture(ctx, store, w.target, w.bringBack)
	if err != nil && ctx.Err() == nil {
		return err
	}
	w.sending.DeadLetters = s.deadLetters
	recheck(&w.sending.Covers, store, s.now)
	return cmp.Or(w.finishPage(), err)
}

func (w *rewinding) checkTarget(name string) error {
	if strings.HasPrefix(name, dispatch.SubscriptionPrefix) {
		q, err := w.FindQueue(name, false, access.Write)
		if err == nil {
			w.queue, w.target = q, dispatch.PlaceName(q.AdminName())
		}
		return err
	}
	d := message.ParseDestination(name)
	if d.Kind != message.Queue {
		return refusal.BadDestination.Errorf("messages can be put back only in a queue or a durable subscription, which %.200q is not", name)
	}
	w.target = d.String()
	return cmp.Or(routing.CheckName(d), w.Session().Require(access.Write, d))
}

func (w *rewinding) bringBack(e *cluster.Event, large *memory.Body, rewound bool) error {
	m, progress := &e.Message, &w.sending
	if rewound {
		progress.AlreadyBack++
		return nil
	}
	if mark, _ := m.Properties.Get(report.RewoundProperty); mark.Kind() == message.BoolKind && !w.ask.Again && isOwn(m) {
		progress.Copies++
		return nil
	}
	if len(progress.Sample) < sampleLength {
		progress.Sample = append(progress.Sample, strings.Clone(m.MessageID()))
	}
	if !w.ask.DryRun {
		if err := w.sendCopy(e, large); err != nil {
			return err
		}
	}
	progress.Ended[endingOf(e)]++
	progress.Messages, progress.Bytes = progress.Messages+1, progress.Bytes+e.BodySize
	if progress.Messages-w.done.Messages >= pageLength || progress.Bytes-w.done.Bytes >= pageBytes {
		return w.finishPage()
	}
	return nil
}

// isOwn tells a message that a rewind made from one that an application sent on with that one's properties.
func isOwn(m *message.Message) bool {
	return m.Sender == "" || strings.HasPrefix(m.Sender, caller.AdminProtocol)
}

func (w *rewinding) sendCopy(e *cluster.Event, large *memory.Body) (err error) {
	m := &e.Message
	original := message.Message{ID: m.MessageID(), CorrelationID: m.CorrelationID, Destination: m.Destination}
	if w.ask.Adapt != nil {
		if large, err = w.ask.Adapt(m, large); err != nil {
			return refusal.Invalid.Errorf("the message %.200s cannot be sent again: %v", original.ID, err)
		}
		defer large.Release()
	}
	// With an id of its own and no identity, neither ferry nor a client takes it for a repeat.
	m.ID, m.Producer, m.Sequence, m.Expiration = "", "", 0, 0
	m.Properties = slices.DeleteFunc(m.Properties, func(p message.Property) bool { return p.Name == message.DuplicateID || schedule.IsProperty(p.Name) })
	m.Properties.Set(report.RewoundProperty, message.Bool(true))
	m.Properties.Set(report.OriginalIDProperty, message.String(original.ID))
	if err := w.openTarget(); err != nil {
		return err
	}
	if d := w.queue.Source().Destination; !d.IsZero() {
		m.Destination = d
	}
	return w.send(&publish.Send{Message: m, Large: large, Into: w.queue, Fresh: true}, func() {
		notice := fsm.Notice{Kind: fsm.Rewound, Place: fsm.Place{Name: e.Place, Keep: e.Keep}, ID: e.ID}
		notice.Cause = fsm.Cause{By: w.Session().Signature(), Detail: w.target + "\x00" + m.MessageID()}
		header := original.AppendHeader(nil)
		w.Term.Record(len(header)+len(e.Place)+len(notice.Cause.By)+len(notice.Cause.Detail)).In(w.tx.Stage()).Notice(&notice, header)
	})
}

func (w *rewinding) openTarget() error {
	if w.queue != nil {
		return nil
	}
	return w.Session().Do(func() (err error) {
		w.queue, err = w.Catalog.Open(message.ParseDestination(w.target))
		return err
	})
}

func (w *rewinding) finishPage() error {
	if err := w.commit(); err != nil {
		return err
	}
	w.done = w.sending
	if w.done.Ended = maps.Clone(w.done.Ended); w.tell != nil {
		w.tell(w.done)
	}
	return nil
}
