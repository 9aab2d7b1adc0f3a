package transport

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// maxRecordsPerSecond keeps misbehaving clients from filling the disk with complaints about them.
const maxRecordsPerSecond = 20

// throttle drops records past the limit, and says how many in the next one that it lets through.
type throttle struct {
	slog.Handler
	budget *budget
}

type budget struct {
	mu            sync.Mutex
	since         time.Time
	used, dropped int
}

func throttled(logger *slog.Logger) *slog.Logger {
	return slog.New(throttle{logger.Handler(), new(budget)})
}

func (t throttle) Handle(ctx context.Context, record slog.Record) error {
	if record.Level > slog.LevelDebug {
		dropped, ok := t.budget.spend(record.Time)
		if !ok {
			return nil
		}
		if dropped > 0 {
			record = record.Clone()
			record.AddAttrs(slog.Int("earlier_records_dropped", dropped))
		}
	}
	return t.Handler.Handle(ctx, record)
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.budget}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.budget}
}

func (b *budget) spend(now time.Time) (dropped int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.since) >= time.Second {
		b.since, b.used = now, 0
	}
	if b.used == maxRecordsPerSecond {
		b.dropped++
		return 0, false
	}
	b.used++
	dropped, b.dropped = b.dropped, 0
	return dropped, true
}
