package sqlstore

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
)

// Store writes the checkpoints of one node, whenever it leads.
type Store struct {
	config Config
	db     *database
	log    *slog.Logger
	turn   sync.Mutex // held by the writer of one term

	mu     sync.Mutex
	writer *writer // nil unless the node leads
	status report.SQL
	// The tables hold the state at this index, which was the newest at that time.
	index uint64
	asOf  time.Time
}

// Open checks the settings. It does not need the database to be there.
func Open(config Config, logger *slog.Logger) (*Store, error) {
	db, err := open(config, true)
	if err != nil {
		return nil, err
	}
	return &Store{config: config, db: db, log: logger, status: report.SQL{Mode: config.Mode}}, nil
}

// Follow writes b's checkpoints until b is done, through any failure of the database.
// In the mode Sync, b must have been made with AwaitCheckpoints.
func (s *Store) Follow(b *broker.Broker) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-b.Done()
		cancel()
	}()
	w := &writer{store: s, broker: b, flushes: make(chan chan struct{})}
	s.turn.Lock()
	defer s.turn.Unlock()
	s.setWriter(w)
	defer s.setWriter(nil)
	w.run(ctx)
}

func (s *Store) setWriter(w *writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writer, s.index, s.asOf, s.status.Error = w, 0, time.Now(), ""
}

// Flush takes a checkpoint now and waits for it, unless the node does not lead or the database is failing.
func (s *Store) Flush(ctx context.Context) {
	s.mu.Lock()
	w, failing := s.writer, s.status.Error != ""
	s.mu.Unlock()
	if w == nil || failing {
		return
	}
	done := make(chan struct{})
	for flushes := w.flushes; ; {
		select {
		case flushes <- done:
			flushes = nil
		case <-done:
			return
		case <-w.broker.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// Status says how the store is doing. It returns nil unless the node leads.
func (s *Store) Status() *report.SQL {
	s.mu.Lock()
	w, status, written, asOf := s.writer, s.status, s.index, s.asOf
	s.mu.Unlock()
	if w == nil {
		return nil
	}
	if _, index := w.broker.Position(); index != written {
		status.LagSeconds = time.Since(asOf).Seconds()
	}
	return &status
}

// noteCurrent keeps an idle spell from counting as lag once something changes.
func (s *Store) noteCurrent(index uint64, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index == s.index {
		s.asOf = now
	}
}

func (s *Store) noteWritten(p *pass, taken time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status.Error != "" {
		s.log.Info("the SQL store has caught up")
	}
	s.index, s.asOf, s.status.Error, s.status.Omitted = p.Index(), taken, "", p.omitted
	s.status.Checkpoints++
	s.status.Inserted += p.inserted
	s.status.Deleted += p.deleted
}

func (s *Store) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err.Error() != s.status.Error {
		s.log.Warn("cannot write to the SQL store, and will keep trying", "error", err)
	}
	s.status.Error = err.Error()
	s.status.Failures++
}
