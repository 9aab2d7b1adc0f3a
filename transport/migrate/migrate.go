// Package migrate moves what a running ActiveMQ holds to ferry, or the other way, over OpenWire on both sides.
//
// A message leaves the source only after the target has stored it, so none is lost. Nor is one doubled when a run is
// interrupted: ferry notes the messages that the source may still have, and ActiveMQ takes them in XA transactions.
package migrate

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Broker says how to reach one side.
type Broker struct {
	// URL is one address such as tcp://host:61616 or ssl://host:61617, or a failover:(...) list.
	URL            string
	User, Password string
	TLS            *tls.Config // for ssl:// addresses; nil trusts the system's authorities
}

// Config describes a migration. At least one side is a ferry.
type Config struct {
	From, To Broker
	// Queues are the names or patterns of the queues to move, with their scheduled jobs. topic://NAME stands for a topic's
	// durable subscriptions and jobs, and subscription://CLIENT-ID/NAME for one subscription. Without any, all is moved.
	Queues []string
	// DryRun only looks.
	DryRun bool
	// Copy takes nothing from the source.
	Copy bool
	// CreateOnly creates the queues and durable subscriptions, and moves no message.
	CreateOnly bool
	// Republish lets a subscription's backlog go to ActiveMQ although the topic's other subscribers there get it too.
	Republish bool
	// Progress, if set, is told of each batch with the figures of its queue so far.
	Progress func(Queue)
}

// Queue is what happened to one queue, durable subscription or schedule, or in a dry run what would.
type Queue struct {
	// Name is a queue's name, subscription://CLIENT-ID/NAME, or ScheduledJobs.
	Name     string
	Messages int64
	Bytes    int64
	// Duplicates counts the messages that the target already had, from an interrupted run or by a bridge. They are not in Messages.
	Duplicates int64
	// AtLeast says that a dry run or a copy may have seen only the front of the queue.
	AtLeast bool
}

// ScheduledJobs is the Name under which a Report counts them.
const ScheduledJobs = "(scheduled jobs)"

// Report is the outcome of a migration, even of one that failed halfway.
type Report struct {
	// Source and Target are "ActiveMQ" or "ferry".
	Source, Target string
	Queues         []Queue
	// Left describes the messages that are still at the source, and why.
	Left []string
	// Notes describes what the source has that a migration does not carry, or carries changed.
	Notes []string

	// A dry run also lists who is connected to the source, and what keeps that from being switched off.
	Connections []string
	Obstacles   []string
}

type migration struct {
	Config
	source *connection
	target target // nil in a dry run that cannot reach it
	// targetBroker is how the target has introduced itself.
	targetID, targetName string
	// bridged says that a bridge brings the source's messages to the target's consumers, and returns that one takes them back.
	bridged, returns bool
	choice           choice
	holdings         holdings
	report           Report
}

// Run moves one thing after another. When ctx ends it finishes the batch in hand and returns ctx's error.
func Run(ctx context.Context, config Config) (Report, error) {
	m := &migration{Config: config}
	err := m.run(ctx)
	return m.report, err
}

func (m *migration) run(ctx context.Context) (err error) {
	if m.choice, err = parseChoice(m.Queues); err != nil {
		return err
	}
	if m.source, err = connect(ctx, m.From, ""); err != nil {
		return fmt.Errorf("cannot connect to the source: %w", err)
	}
	defer m.source.close()
	m.report.Source = m.source.kind()
	if err := m.openTarget(ctx); err == nil {
		defer m.target.close()
	} else if m.DryRun {
		m.note("A real run would fail: %v.", err)
	} else {
		return err
	}
	if err := m.survey(ctx); err != nil {
		return err
	}
	// Jobs come first and queues last, because what falls due or expires meanwhile ends up in a queue.
	for _, step := range []func(context.Context) error{m.moveJobs, m.moveSubscriptions, m.moveQueues} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if m.DryRun {
		m.judge()
	}
	return nil
}

// moves reports whether the source is to give its messages up.
func (m *migration) moves() bool { return !m.DryRun && !m.Copy && !m.CreateOnly }

// stop ends the work on one queue or subscription, and lets the others go ahead.
type stop struct{ reason string }

func (s *stop) Error() string { return s.reason }

func stopFor(format string, args ...any) error { return &stop{fmt.Sprintf(format, args...)} }

// conclude adds a result to the report, and returns an error only if the whole run has to end.
func (m *migration) conclude(result Queue, err error) error {
	m.report.Queues = append(m.report.Queues, result)
	if _, stopped := errors.AsType[*stop](err); stopped {
		m.leave("%s: all that remains, because %v", result.Name, err)
	} else if isRefusal(err) {
		m.leave("%s: all that remains, because it was refused: %v", result.Name, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", result.Name, err)
	}
	return nil
}

func (m *migration) note(format string, args ...any) {
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

func (m *migration) leave(format string, args ...any) {
	m.report.Left = append(m.report.Left, fmt.Sprintf(format, args...))
}

// maxNamed is how many names a sentence lists.
const maxNamed = 20

func listed(names []string) string {
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func (m *migration) noteNames(what string, names []string) {
	if len(names) > 0 {
		m.note("%s: %s.", what, listed(names))
	}
}
