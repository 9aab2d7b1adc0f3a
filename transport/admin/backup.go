package admin

import (
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const maxBackupSeconds = 365 * 24 * 60 * 60

func forBackups(serve endpoint) endpoint {
	return func(r *request) (any, error) {
		if !r.user.MayBackUp() {
			return nil, refuse(http.StatusForbidden, "user %q lacks the backup right, and the admin right to all queues and topics", r.user.Name())
		}
		return serve(r)
	}
}

// backup counts as taken once it is sent, unless the client will say when it has stored it.
func (s *Server) backup(r *request) (any, error) {
	started := time.Now()
	r.answer.Header().Set("Content-Type", "application/octet-stream")
	if err := s.node.Backup(r.Context(), r.answer); err != nil {
		s.log.Warn("admin: a backup failed", "error", err)
		return nil, err
	}
	s.audit(r, "took a backup")
	if b := s.leading(); b != nil && r.parameter("confirm") != "later" {
		_ = b.NoteBackup(r.Context(), started) // The backup is whole all the same.
	}
	return done, nil
}

func (s *Server) backupStored(r *request) (any, error) {
	var stored api.StoredBackup
	if err := r.decode(&stored); err != nil {
		return nil, err
	}
	b := s.leading()
	switch {
	case stored.AgeSeconds < 0 || stored.AgeSeconds > maxBackupSeconds:
		return nil, refuse(http.StatusBadRequest, "ageSeconds must be from 0 to %d", maxBackupSeconds)
	case b == nil:
		return nil, errNotDone
	}
	return done, b.NoteBackup(r.Context(), time.Now().Add(-time.Duration(stored.AgeSeconds*float64(time.Second))))
}

func (s *Server) release(r *request) (any, error) {
	b := s.leading()
	switch {
	case b == nil:
		return nil, errNotDone
	case !b.Held():
		return api.Released{}, nil
	}
	if err := b.Release(r.Context()); err != nil {
		return nil, err
	}
	s.audit(r, "released the cluster")
	return api.Released{WasHeld: true}, nil
}

// watchBackups has the hold and the last backup shown in the status and the console.
func (s *Server) watchBackups() {
	s.Watch(func() []report.Problem {
		if b := s.leading(); b == nil || !b.Held() {
			return nil
		}
		return []report.Problem{{
			Condition: "held", Severity: report.Critical,
			Text:   "The cluster was restored held, so it takes no clients, and no message is delivered, expires or falls due.",
			Advice: `Look at its messages, and then run "ferry release".`,
		}}
	})
	s.Show(func(user *access.User) *report.Panel {
		b := s.leading()
		if b == nil || !user.MayWatch() && !user.MayBackUp() {
			return nil
		}
		taken := b.LastBackup()
		if taken.IsZero() {
			return nil
		}
		return &report.Panel{
			Title: "Last backup", Columns: []string{"Taken", "Age"},
			Rows: [][]string{{taken.Format(time.RFC3339), time.Since(taken).Round(time.Second).String()}},
		}
	})
}

func (s *scrape) lastBackup(taken time.Time) {
	if !taken.IsZero() {
		s.add("backup_age_seconds", "The age of the newest backup that was stored whole.", max(time.Since(taken).Seconds(), 0))
	}
}
