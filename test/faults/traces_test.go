//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/faults/internal/history"
	"github.com/ferrymq/ferry/test/faults/internal/traffic"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	// keepHistory outlasts every jump of a clock.
	keepHistory = "--history=36500d"
	tracedEvery = 50
)

// tracedQueues are those whose messages all end with an acknowledgement.
var tracedQueues = []string{"backlog", "work", "left", "right", "misc", "orders", "invoices", "cold"}

// checkTraces holds what the cluster says happened to its messages against what its clients did.
func (r *run) checkTraces() {
	events, checked, partial := r.history.Events(), 0, 0
	for _, queue := range tracedQueues {
		left, covers := r.departures(queue)
		tried, done := acknowledgements(events, queue)
		seen := map[history.ID]bool{}
		for i, line := range left {
			body := line.Binary
			if line.Body != nil {
				body = []byte(*line.Body)
			}
			id := traffic.Identify(body)
			if seen[id] || !tried[id] {
				r.Errorf("the history of %s has %v leave twice, or with no client acknowledging it", queue, id)
			}
			if seen[id] = true; i%tracedEvery == 0 {
				r.checkStory(queue, id, line.MessageID)
			}
		}
		// Full disks may have cost every node a part, and then the answer has to say so.
		if checked += len(left); len(covers.Gaps) > 0 || covers.From.IsZero() || covers.From.After(firstAcknowledgement(events, queue)) {
			partial++
			continue
		}
		for id := range done {
			if !seen[id] {
				r.Errorf("%v was acknowledged in %s, but the history, which claims to be whole, lacks that", id, queue)
				break
			}
		}
	}
	r.Logf("the history agrees with the clients on %d messages, and is whole for %d of %d queues", checked, len(tracedQueues)-partial, len(tracedQueues))
}

// future lies behind every event, whatever the clock of the leader that stamped it.
func future() time.Time { return time.Now().AddDate(30, 0, 0) }

func (r *run) departures(queue string) (lines []api.Line, covers report.Coverage) {
	var out bytes.Buffer
	r.eventually(func() error {
		out.Reset()
		end, err := r.admin.Export(r.Context(), report.Search{Destination: queue, Until: future()}, true, &out)
		if err == nil {
			covers = *end.Covers
		}
		return err
	})
	for in := json.NewDecoder(&out); in.More(); {
		var line api.Line
		r.must(in.Decode(&line))
		lines = append(lines, line)
	}
	return lines, covers
}

// acknowledgements returns the messages that a queue's consumer tried to acknowledge, and those for which that was confirmed.
func acknowledgements(events []history.Event, queue string) (tried, done map[history.ID]bool) {
	tried, done = map[history.ID]bool{}, map[history.ID]bool{}
	inTx := map[string][]history.ID{}
	for _, e := range events {
		switch {
		case e.Kind == history.Committed:
			for _, id := range inTx[e.Tx] {
				done[id] = true
			}
		case e.Queue != queue:
		case e.Kind == history.Acking:
			tried[e.Message], inTx[e.Tx] = true, append(inTx[e.Tx], e.Message)
		case e.Kind == history.Acked:
			done[e.Message] = true
		}
	}
	return tried, done
}

func firstAcknowledgement(events []history.Event, queue string) time.Time {
	for _, e := range events {
		if e.Kind == history.Acked && e.Queue == queue || e.Kind == history.Committed {
			return e.Time
		}
	}
	return future()
}

func (r *run) checkStory(queue string, id history.ID, messageID string) {
	var trace report.Trace
	r.eventually(func() (err error) {
		trace, err = r.admin.Trace(r.Context(), report.Search{Destination: queue, MessageID: messageID})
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
		r.Errorf("the trace of %v in %s is %+v", id, queue, trace.Stories)
	}
}
