package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	progressInterval = 100 * time.Millisecond
	maxAuditedText   = 4096
	maxAuditedIDs    = 100
)

func (s *Server) change(action api.Action) endpoint {
	return func(r *request) (any, error) {
		var change api.Change
		if err := r.decode(&change); err != nil {
			return nil, err
		}
		if err := checkChange(action, change); err != nil {
			return nil, err
		}
		progress, err := perform(r.Context(), r, action, change, progressWriter(r))
		if !change.DryRun && (err == nil || progress.Changed > 0) {
			s.audit(r, string(action), "destination", change.Destination, "to", change.To, "messages", progress.Changed,
				"selector", fmt.Sprintf("%.*s", maxAuditedText, change.Selector), "ids", auditedIDs(change.IDs))
		}
		last := api.Step{Progress: progress, Finished: err == nil}
		if err != nil {
			last.Error = err.Error()
		}
		switch {
		case r.answer.begun:
			return nil, json.NewEncoder(r.answer).Encode(last)
		case err != nil && progress.Changed > 0:
			writeJSON(r.answer, statusOf(err), last)
			return nil, nil
		default:
			return last, err
		}
	}
}

func auditedIDs(ids []string) string {
	text := fmt.Sprintf("%.*s", maxAuditedText, strings.Join(ids[:min(len(ids), maxAuditedIDs)], ","))
	if len(ids) > maxAuditedIDs {
		text += fmt.Sprintf(" and %d more", len(ids)-maxAuditedIDs)
	}
	return text
}

// checkChange makes sure that everything is deleted only where that was plainly asked for.
func checkChange(action api.Action, change api.Change) error {
	picks := len(change.IDs) > 0 || strings.TrimSpace(change.Selector) != "" || change.Group != report.Group{}
	var problem string
	switch {
	case change.Limit < 0:
		problem = "the limit is negative"
	case change.IDs != nil && len(change.IDs) == 0:
		problem = "the list of ids is empty"
	case change.Selector != "" && strings.TrimSpace(change.Selector) == "":
		problem = "the selector is blank"
	case (action == api.Move) != (change.To != ""):
		problem = `a move, and nothing else, needs a queue to move "to"`
	case action == api.Delete && !picks:
		problem = "say which messages to delete, by id or by selector; purge deletes them all"
	case action == api.Purge && picks:
		problem = "purge deletes all messages; delete takes ids or a selector"
	case action == api.Cancel && picks == change.All:
		problem = "say which messages to cancel: either all, or some by id or by selector"
	default:
		return nil
	}
	return refuse(http.StatusBadRequest, "%s", problem)
}

func perform(ctx context.Context, r *request, action api.Action, change api.Change, tell func(report.Progress)) (report.Progress, error) {
	switch action {
	case api.Move:
		return r.admin.Move(ctx, change.Selection, change.To, tell)
	case api.Replay:
		return r.admin.Replay(ctx, change.Selection, tell)
	case api.Cancel:
		return r.admin.CancelScheduled(ctx, change.Selection, tell)
	default:
		return r.admin.Delete(ctx, change.Selection, tell)
	}
}

// progressWriter sends a line now and then, to a client that asked for that.
func progressWriter(r *request) func(report.Progress) {
	if !strings.Contains(r.Header.Get("Accept"), api.ProgressType) {
		return func(report.Progress) {}
	}
	var told time.Time
	return func(progress report.Progress) {
		if time.Since(told) >= progressInterval {
			r.answer.Header().Set("Content-Type", api.ProgressType)
			_ = json.NewEncoder(flushing{r.answer}).Encode(api.Step{Progress: progress}) // A failure ends the request's context.
			told = time.Now()
		}
	}
}

func (s *Server) setPaused(paused bool) endpoint {
	return func(r *request) (any, error) {
		var target api.Target
		if err := r.decode(&target); err != nil {
			return nil, err
		}
		err := r.admin.SetPaused(r.Context(), target.Destination, paused)
		return s.acted(r, err, "set a pause", "destination", target.Destination, "paused", paused)
	}
}

func (s *Server) settle(commit bool) endpoint {
	return func(r *request) (any, error) {
		var branch api.Branch
		if err := r.decode(&branch); err != nil {
			return nil, err
		}
		return s.acted(r, r.admin.Settle(r.Context(), branch.XID, commit), "settled a branch", "xid", branch.XID, "committed", commit)
	}
}

func (s *Server) removeDestination(r *request) (any, error) {
	name := r.parameter("destination")
	return s.acted(r, r.admin.Remove(r.Context(), name), "removed a destination", "destination", name)
}

func (s *Server) removeAll(r *request) (any, error) {
	var ask report.Removal
	if err := r.decode(&ask); err != nil {
		return nil, err
	}
	result, err := r.admin.RemoveAll(r.Context(), ask)
	for _, item := range result.Items {
		if !ask.DryRun && item.Refusal == "" {
			s.audit(r, "removed a destination", "destination", item.Destination, "messages", item.Messages+item.Scheduled)
		}
	}
	return result, err
}

func (s *Server) assign(r *request) (any, error) {
	var ask api.Assignment
	if err := r.decode(&ask); err != nil {
		return nil, err
	}
	if ask.User = strings.TrimSpace(ask.User); ask.User == "" {
		return nil, refuse(http.StatusBadRequest, `name the "user" who is to have the subscription`)
	}
	err := r.admin.Assign(r.Context(), ask.Destination, ask.User)
	return s.acted(r, err, "handed a subscription over", "destination", ask.Destination, "to", ask.User)
}

func (s *Server) disconnect(r *request) (any, error) {
	id := r.PathValue("id")
	return s.acted(r, r.admin.Disconnect(id), "disconnected a client", "connection", id)
}

// acted answers an action that has nothing to tell but err.
func (s *Server) acted(r *request, err error, action string, details ...any) (any, error) {
	if err != nil {
		return nil, err
	}
	s.audit(r, action, details...)
	return done, nil
}
