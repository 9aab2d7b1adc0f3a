// Package migrate moves the messages in a running ActiveMQ's queues to ferry, over OpenWire on both sides.
//
// A message is acknowledged at the source only after ferry has confirmed it, so none is lost. It carries
// its id at the source as _AMQ_DUPL_ID, so ferry stores it once even if an interrupted run has sent it before.
package migrate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/fsm/message"
)

// Broker says how to reach one side.
type Broker struct {
	// URL is one address such as tcp://host:61616 or ssl://host:61617, or a failover:(...) list.
	URL            string
	User, Password string
	TLS            *tls.Config // for ssl:// addresses; nil trusts the system's authorities
}

// Config describes a migration.
type Config struct {
	From, To Broker
	// Queues are the names or patterns of the queues to move. Without any, all are moved.
	Queues []string
	// DryRun only counts.
	DryRun bool
	// Progress, if set, is told of each batch with the figures of its queue so far.
	Progress func(Queue)
}

// Queue is what happened to one queue, or in a dry run what would.
type Queue struct {
	Name     string
	Messages int64
	Bytes    int64
	// AtLeast says that a dry run may have seen only the front of the queue.
	AtLeast bool
}

// Report is the outcome of a migration, even of one that failed halfway.
type Report struct {
	Queues []Queue
	// Left describes the queued messages that are still at the source, and why.
	Left []string
	// Notes describes what the source has that a migration does not carry, or carries changed.
	Notes []string
}

type migration struct {
	Config
	source *peer
	target *target
	report Report
}

// Run moves the queues one after another. When ctx ends it finishes the batch in hand and returns ctx's error.
func Run(ctx context.Context, config Config) (Report, error) {
	m := &migration{Config: config, target: &target{Broker: config.To}}
	err := m.run(ctx)
	return m.report, err
}

func (m *migration) run(ctx context.Context) (err error) {
	if m.source, err = connect(ctx, m.From); err != nil {
		return fmt.Errorf("cannot connect to ActiveMQ: %w", err)
	}
	defer m.source.close()
	if m.source.isFerry {
		// Were it the same cluster, a message would be dropped as its own duplicate and then acknowledged.
		return errors.New("the source is a ferry, not an ActiveMQ: use backup and restore between clusters")
	}
	defer m.target.close()
	if err := m.target.connect(ctx); err != nil {
		if !m.DryRun {
			return err
		}
		m.note("A real run would fail: %v.", err)
	}
	queues, err := m.survey()
	if err != nil {
		return err
	}
	moved := map[message.Destination]bool{}
	if err := m.moveEach(ctx, queues, moved); err != nil {
		return err
	}
	// Expired messages that the drain turned up may have made a new dead-letter queue.
	if queues, _, err = m.list(); err != nil {
		return err
	}
	return m.moveEach(ctx, queues, moved)
}

func (m *migration) moveEach(ctx context.Context, queues []message.Destination, moved map[message.Destination]bool) error {
	for _, queue := range queues {
		if moved[queue] {
			continue
		}
		moved[queue] = true
		if err := m.move(ctx, queue); err != nil {
			return fmt.Errorf("queue %s: %w", queue.Name, err)
		}
	}
	return nil
}

func (m *migration) move(ctx context.Context, queue message.Destination) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d := &drain{migration: m, queue: queue, result: Queue{Name: queue.Name}}
	var err error
	if m.DryRun {
		err = d.count(ctx)
	} else {
		err = d.run(ctx)
	}
	m.report.Queues = append(m.report.Queues, d.result)
	if stop, ok := errors.AsType[*queueStop](err); ok {
		m.leave("%s: all that remains, because %s", queue.Name, stop.reason)
		return nil
	}
	return err
}

// queueStop ends the work on one queue, and lets the others go ahead.
type queueStop struct{ reason string }

func (s *queueStop) Error() string { return s.reason }

func (m *migration) note(format string, args ...any) {
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

func (m *migration) leave(format string, args ...any) {
	m.report.Left = append(m.report.Left, fmt.Sprintf(format, args...))
}
