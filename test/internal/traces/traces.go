// Package traces holds what a cluster's history says happened to its messages against what its clients did.
package traces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/internal/history"
)

const tracedEvery = 50

// queues are those of the traffic whose messages all end with an acknowledgement.
var queues = []string{"backlog", "work", "left", "right", "misc", "orders", "invoices", "cold"}

// Departure is a message that the history says has left a queue.
type Departure struct {
	ID        history.ID
	MessageID string
}

// Source asks a cluster.
type Source struct {
	Departures func(queue string) ([]Departure, report.Coverage, error)
	Trace      func(context.Context, report.Search) (report.Trace, error)
	// Patiently repeats a request until it works. A wrong answer is never asked for again.
	Patiently func(request func() error)
	// Lossy says that faults may have taken some of the history from every node. What is left must still be true.
	Lossy bool
	// Skewed says that a clock was wrong, so that the times of what is lost cannot be compared with the clients'.
	Skewed bool
}

// Check returns how many messages it has compared, and the first difference.
func (s Source) Check(ctx context.Context, events []history.Event) (compared int, err error) {
	for _, queue := range queues {
		tried, done := acknowledgements(events, queue)
		left, covers := s.departures(queue)
		for i, d := range left {
			if tried[d.ID].IsZero() {
				return 0, fmt.Errorf("the history of %s has %v leave twice, or with no client acknowledging it", queue, d.ID)
			}
			delete(tried, d.ID)
			delete(done, d.ID)
			if i%tracedEvery == 0 && !s.Lossy {
				err = errors.Join(err, s.checkStory(ctx, queue, d))
			}
		}
		if err != nil {
			return 0, err
		}
		for id, at := range done {
			if !s.Lossy || !s.Skewed && claims(covers, tried[id], at) {
				return 0, fmt.Errorf("%v was acknowledged in %s, but the history lacks that and %d more, and covers %+v", id, queue, len(done)-1, covers)
			}
		}
		compared += len(left)
	}
	return compared, nil
}

func (s Source) departures(queue string) (left []Departure, covers report.Coverage) {
	s.Patiently(func() (err error) {
		if left, covers, err = s.Departures(queue); err == nil && !s.Lossy && (covers.From.IsZero() || len(covers.Gaps) > 0) {
			return fmt.Errorf("the history of %s covers only %+v", queue, covers)
		}
		return err
	})
	return left, covers
}

// Copied fails while a node lacks some of its own copy. An operator waits for that before replacing the next node.
func Copied[Node any](nodes []Node, ask func(Node) (cluster.Status, error)) error {
	for _, n := range nodes {
		status, err := ask(n)
		if err != nil {
			return err
		}
		for _, m := range status.Members {
			if m.ID == status.ID && m.History != "" {
				return fmt.Errorf("the history of %s is %s", m.ID, m.History)
			}
		}
	}
	return nil
}

// claims reports whether an answer says that it has all of a span.
func claims(covers report.Coverage, from, to time.Time) bool {
	from = from.Truncate(time.Millisecond)
	return !covers.From.IsZero() && !from.Before(covers.From) && !slices.ContainsFunc(covers.Gaps, func(gap report.Period) bool {
		return !gap.To.Before(from) && !gap.From.After(to)
	})
}

// acknowledgements returns when a queue's consumer first tried to acknowledge each message, and when that was confirmed.
func acknowledgements(events []history.Event, queue string) (tried, done map[history.ID]time.Time) {
	tried, done = map[history.ID]time.Time{}, map[history.ID]time.Time{}
	inTx := map[string][]history.ID{}
	for _, e := range events {
		switch {
		case e.Kind == history.Committed:
			for _, id := range inTx[e.Tx] {
				done[id] = e.Time
			}
		case e.Queue != queue:
		case e.Kind == history.Acking:
			tried[e.Message], inTx[e.Tx] = cmp.Or(tried[e.Message], e.Time), append(inTx[e.Tx], e.Message)
		case e.Kind == history.Acked:
			done[e.Message] = e.Time
		}
	}
	return tried, done
}

func (s Source) checkStory(ctx context.Context, queue string, d Departure) error {
	var trace report.Trace
	s.Patiently(func() (err error) {
		trace, err = s.Trace(ctx, report.Search{Destination: queue, MessageID: d.MessageID})
		return err
	})
	var told []report.Happening
	for _, story := range trace.Stories {
		for _, step := range story.Steps {
			if step.What != report.DeliveryFailed && step.What != report.WasDuplicate && (step.By != nil || step.What == report.WasStored) {
				told = append(told, step.What)
			}
		}
	}
	if !slices.Equal(told, []report.Happening{report.WasSent, report.WasStored, report.WasAcknowledged}) {
		return fmt.Errorf("the trace of %v in %s is %+v", d.ID, queue, trace.Stories)
	}
	return nil
}
