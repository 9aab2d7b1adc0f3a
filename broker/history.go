package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/recall"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// History is what has happened to messages, as one operator may see and change it. docs/history.md describes it.
type History struct{ reader *recall.Reader }

// AdminFrom is Admin for a user at an address, which the history then names.
func (b *Broker) AdminFrom(user *access.User, address string) *Admin {
	s := &Session{parts: &b.parts}
	b.parts.Term.Do(func() { s.inner = b.parts.Sessions.Unlisted(&session.Client{RemoteAddress: address}, user) })
	return &Admin{session: s, operator: b.parts.For(s.inner), archive: &b.archive}
}

// History returns the history as the operator may see and change it.
func (a *Admin) History() History { return History{a.archive.For(a.operator)} }

// Trace tells the story of each message that a search picks.
func (h History) Trace(ctx context.Context, ask report.Search) (report.Trace, error) {
	return answer(h.reader.Trace(ctx, ask))
}

// Rewind puts consumed, expired and deleted messages back in their first order, each once however often it is asked.
// It calls tell, which may be nil, after each commit.
func (h History) Rewind(ctx context.Context, ask report.Rewind, tell func(report.Rewound)) (report.Rewound, error) {
	return answer(h.reader.Rewind(ctx, ask, tell))
}

// Erase removes the stories and bodies of the messages that a search picks, on every node.
func (h History) Erase(ctx context.Context, ask report.Search, dryRun bool) (report.Erasure, error) {
	return answer(h.reader.Erase(ctx, ask, dryRun))
}

// Tail shows see the messages that pass a destination, without taking or slowing them, until ctx ends or see fails.
// It calls see with an empty Passing once it is watching, and then whenever it has been idle for some seconds.
func (h History) Tail(ctx context.Context, ask report.Search, see func(*report.Passing) error) error {
	return public(h.reader.Tail(ctx, ask, see))
}

// Audit lists who did, or was refused, what.
func (h History) Audit(ctx context.Context, ask report.AuditQuery) (report.Audit, error) {
	return answer(h.reader.Audit(ctx, ask))
}

// ExportWaiting shows visit the messages of a queue that a search picks, each with its whole body or a Large one, and good only during the call.
func (h History) ExportWaiting(ctx context.Context, ask report.Search, visit func(*report.Stored) error) error {
	return public(h.reader.ExportWaiting(ctx, ask, visit))
}

// ExportLeft is ExportWaiting for the messages that have left the queue.
func (h History) ExportLeft(ctx context.Context, ask report.Search, visit func(*report.Stored) error) (report.Coverage, error) {
	return answer(h.reader.ExportHistory(ctx, ask, visit))
}

// Import sends, all or none, the messages of a file that follow its first so many, if that is how far the import with
// that key has come. It returns how far that is now.
func (h History) Import(ctx context.Context, key string, first int64, messages []report.Importing) (sent int64, err error) {
	return answer(h.reader.Import(ctx, key, first, messages))
}

// CheckImport says whether the operator could import messages of up to that size to a destination.
func (h History) CheckImport(destination string, largest int) error {
	return public(h.reader.CheckImport(message.ParseDestination(destination), largest))
}

// Retained is Admin.Browse for the retained messages of the topics that a pattern covers. Its pages start behind a topic.
func (h History) Retained(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	return answer(h.reader.Retained(ctx, ask, visit))
}

// DeleteRetained deletes the retained messages of the topics that a pattern covers, and counts them.
func (h History) DeleteRetained(ctx context.Context, pattern string, dryRun bool) (int64, error) {
	return answer(h.reader.DeleteRetained(ctx, pattern, dryRun))
}

// Audit records an act for History.Audit, at the present time.
func (b *Broker) Audit(act report.Act) {
	b.parts.Term.Do(func() {
		b.parts.Term.Audit(commit.Act{By: caller.Sign(act.By), Action: act.Action, Target: act.Target, Refused: act.Refused, Detail: act.Detail})
	})
}

// refused is public, and also records a client's lack of a right. It takes the lock for that.
func (s *Session) refused(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*refusal.Error](err); ok && e.Code == refusal.Forbidden && !s.inner.IsOperator() {
		s.parts.Term.Do(func() {
			s.parts.Term.Audit(commit.Act{By: s.inner.Signature(), Action: cmp.Or(e.Action, "use"), Target: e.Target, Refused: true, Detail: e.Text})
		})
	}
	return public(err)
}
